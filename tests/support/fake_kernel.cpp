#include "fake_kernel.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <stdexcept>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" {
long __real_syscall(long number, ...);
int __real_clock_gettime(clockid_t clock, timespec* time);
int __real_sched_getcpu();
}
// NOLINTEND(bugprone-reserved-identifier)

namespace fake {
namespace {

namespace fs = std::filesystem;

std::atomic<kernel*> installed{nullptr};
std::recursive_mutex big_lock;
thread_local bool serving = false;
const std::string devices = "/sys/bus/event_source/devices/";

long real_call(long number, const arguments& given) {
    const long result = __real_syscall(number, given[0], given[1], given[2], given[3], given[4], given[5]);
    return result < 0 ? -errno : result;
}

template <class T>
T* pointer(long argument) {
    return reinterpret_cast<T*>(argument);  // NOLINT(performance-no-int-to-ptr)
}

bool is_faked(const std::string& path) {
    for (const char* prefix : {"/sys/", "/proc/", "/dev/", "/run/", "/.dockerenv"}) {
        if (path.rfind(prefix, 0) == 0) return path.rfind("/proc/self/task", 0) != 0;
    }
    return false;
}

}  // namespace

kernel::kernel() : root_{(fs::temp_directory_path() / "memtraffic-XXXXXX").string()} {
    if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error{"cannot make " + root_};
    file("/proc/sys/kernel/perf_event_paranoid", "0");
    packages({{0, 0, 1}});
    add({"software", "", {}, {}, 1000});
    installed = this;
}

kernel::~kernel() {
    const std::lock_guard hold{big_lock};
    installed = nullptr;
    std::error_code ignored;
    fs::remove_all(root_, ignored);
}

void kernel::file(const std::string& path, const std::string& content) {
    fs::create_directories(fs::path{real_path(path)}.parent_path());
    std::ofstream{real_path(path)} << content << '\n';
}

void kernel::link(const std::string& path, const std::string& target) {
    fs::create_directories(fs::path{real_path(path)}.parent_path());
    fs::create_symlink(target, real_path(path));
}

void kernel::remove(const std::string& path) { fs::remove_all(real_path(path)); }

void kernel::x86(const std::string& vendor, unsigned family, unsigned model, unsigned stepping,
                 const std::string& flags) {
    file("/proc/cpuinfo", "processor\t: 0\nvendor_id\t: " + vendor + "\ncpu family\t: " + std::to_string(family) +
                              "\nmodel\t\t: " + std::to_string(model) + "\nmodel name\t: CPU\nstepping\t: " +
                              std::to_string(stepping) + "\nflags\t\t: " + flags + "\n");
}

void kernel::packages(const std::vector<package>& all) {
    remove("/sys/devices/system/cpu");
    for (const package& each : all) {
        for (int cpu = each.first; cpu <= each.last; ++cpu) {
            const std::string topology = "/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/";
            file(topology + "physical_package_id", std::to_string(each.id));
            file(topology + "core_siblings_list", std::to_string(each.first) + '-' + std::to_string(each.last));
        }
    }
    file("/sys/devices/system/cpu/online", "0-" + std::to_string(all.back().last));
}

void kernel::add(const pmu& unit) {
    const auto type = static_cast<std::uint32_t>(pmus_.empty() ? 1 : pmus_.size() + 10);
    pmus_[type] = unit;
    const std::string folder = devices + unit.name;
    file(folder + "/type", std::to_string(type));
    if (!unit.cpumask.empty()) file(folder + "/cpumask", unit.cpumask);
    for (const auto& [name, content] : unit.format) file((folder + "/format/").append(name), content);
    for (const auto& [name, content] : unit.events) file((folder + "/events/").append(name), content);
}

void kernel::add(const std::string& family, int count, pmu pattern) {
    for (int i = 0; i < count; ++i) {
        pattern.name = family + '_' + std::to_string(i);
        add(pattern);
    }
}

void kernel::add_dump(const std::string& path) {
    std::ifstream dump{path};
    if (!dump) throw std::runtime_error{"cannot read " + path};
    for (std::string line; std::getline(dump, line);) {
        const std::string name = line.substr(0, line.find(": "));
        const std::string content = line.substr(name.size() + 2);
        const std::size_t pmu_end = name.find('/', devices.size());
        if (name.rfind(devices, 0) == 0 && name.substr(pmu_end) == "/type") {
            add({name.substr(devices.size(), pmu_end - devices.size()), "", {}});
        } else {
            file(name, content);
        }
    }
}

bool kernel::is_running(const event& member) const {
    const event& leader = events_[member.leader];
    return member.descriptors > 0 && leader.enabled && !leader.displaced;
}

int kernel::count(const std::string& pmu_name, int cpu, std::uint64_t config, std::uint64_t amount) {
    const std::lock_guard hold{big_lock};
    int matches = 0;
    for (event& each : events_) {
        if (!is_running(each) || each.pmu != pmu_name || each.cpu != cpu || each.attributes.config != config) continue;
        if (each.thread > 0 && each.thread != gettid()) continue;
        const double share = events_[each.leader].share;
        each.count += share == 1 ? amount : static_cast<std::uint64_t>(static_cast<double>(amount) * share);
        ++matches;
    }
    return matches;
}

void kernel::pass(double seconds) {
    const std::lock_guard hold{big_lock};
    const auto nanoseconds = static_cast<std::uint64_t>(seconds * 1e9);
    now += nanoseconds;
    for (event& each : events_) {
        if (!is_running(each)) continue;
        each.time_enabled += nanoseconds;
        each.time_running += each.share == 1 ? nanoseconds : static_cast<std::uint64_t>(seconds * 1e9 * each.share);
    }
}

std::vector<event*> kernel::open_events() {
    std::vector<event*> open;
    for (event& each : events_) {
        if (each.descriptors > 0) open.push_back(&each);
    }
    return open;
}

int kernel::open_descriptors() {
    return static_cast<int>(std::distance(fs::directory_iterator{"/proc/self/fd"}, fs::directory_iterator{}));
}

bool kernel::is_serving() { return serving; }

void kernel::set_intercept(decltype(intercept) hook) {
    const std::lock_guard hold{big_lock};
    intercept = std::move(hook);
}

std::optional<std::size_t> kernel::event_of(long descriptor) const {
    struct stat status {};
    if (fstat(static_cast<int>(descriptor), &status) != 0 || status.st_nlink != 0) return std::nullopt;
    const auto found = events_by_inode_.find(status.st_ino);
    return found != events_by_inode_.end() ? std::optional{found->second} : std::nullopt;
}

void kernel::enable(std::size_t leader) {
    event& head = events_[leader];
    head.enabled = true;
    head.displaced = false;
    head.time_enabled = head.time_running = head.time_enabled + 1;
    std::size_t pinned = 0;
    std::size_t limit = 0;
    for (const auto& [type, unit] : pmus_) limit = unit.name == head.pmu ? unit.counters : limit;
    for (const event& each : events_) {
        const bool rival = each.pmu == head.pmu && each.cpu == head.cpu && events_[each.leader].attributes.pinned != 0;
        pinned += rival && is_running(each) ? 1U : 0U;
    }
    head.displaced = head.attributes.pinned != 0 && pinned > limit;
}

long kernel::open_event(const perf_event_attr& attributes, int thread, int cpu, int leader) {
    const auto unit = pmus_.find(attributes.type);
    if (unit == pmus_.end()) return -ENOENT;
    const bool excludes = attributes.exclude_kernel != 0 || attributes.exclude_hv != 0;
    if (!unit->second.cpumask.empty() && (thread != -1 || excludes)) return -EINVAL;
    // Forgetting closed events keeps a test that opens thousands of sets linear.
    if (events_.size() > 1000 && open_events().empty()) events_.clear(), events_by_inode_.clear();
    event opened{unit->second.name, attributes, thread == 0 ? gettid() : thread, cpu, events_.size()};
    if (leader >= 0) {
        opened.leader = event_of(leader).value();
        std::size_t members = 1;
        for (const event& each : events_) members += each.leader == opened.leader ? 1U : 0U;
        const event& head = events_[opened.leader];
        if (head.pmu != opened.pmu || head.cpu != cpu || attributes.pinned != 0 || !unit->second.takes_groups ||
            members > unit->second.counters) {
            return -EINVAL;
        }
    }
    const int descriptor = memfd_create("perf event", MFD_CLOEXEC);
    struct stat status {};
    if (descriptor < 0 || fstat(descriptor, &status) != 0) return -errno;
    events_by_inode_[status.st_ino] = events_.size();
    events_.push_back(opened);
    if (leader < 0 && attributes.disabled == 0) enable(opened.leader);
    return descriptor;
}

long kernel::read_event(std::size_t position, void* buffer, std::size_t size) {
    const event& own = events_[position];
    const event& head = events_[own.leader];
    if (head.displaced) return 0;
    std::array<std::uint64_t, 64> reply{own.count, head.time_enabled, head.time_running, position + 1};
    std::size_t words = 4;
    if ((own.attributes.read_format & PERF_FORMAT_GROUP) != 0) {
        const std::size_t header = (own.attributes.read_format & PERF_FORMAT_TOTAL_TIME_ENABLED) != 0 ? 3 : 2;
        reply[header - 1] = head.time_running;
        words = header;
        for (std::size_t i = own.leader; i < events_.size(); ++i) {
            if (events_[i].leader != own.leader || events_[i].descriptors == 0) continue;
            reply[words++] = events_[i].count;
            reply[words++] = i + 1;
        }
        reply[0] = (words - header) / 2;
    }
    if (size < words * 8) return -ENOSPC;
    std::memcpy(buffer, reply.data(), words * 8);
    return static_cast<long>(words * 8);
}

long kernel::system_call(long number, arguments given) {
    const std::lock_guard hold{big_lock};
    ++calls[number];
    if (const auto result = intercept ? intercept(number, given) : std::nullopt) return *result;
    if (number == SYS_perf_event_open) {
        perf_event_attr attributes{};
        std::memcpy(static_cast<void*>(&attributes), pointer<char>(given[0]), pointer<perf_event_attr>(given[0])->size);
        return open_event(attributes, static_cast<int>(given[1]), static_cast<int>(given[2]),
                          static_cast<int>(given[3]));
    }
    if ((number == SYS_openat || number == SYS_readlinkat) && is_faked(pointer<char>(given[1]))) {
        const std::string path = real_path(pointer<char>(given[1]));
        given[1] = reinterpret_cast<long>(path.c_str());
        return real_call(number, given);
    }
    // An event's page is blank, so it offers no reads from user space.
    if (number == SYS_mmap && event_of(given[4]) && ftruncate(static_cast<int>(given[4]), 4096) != 0) return -errno;
    const bool on_descriptor = number == SYS_read || number == SYS_ioctl || number == SYS_close || number == SYS_fcntl;
    const auto position = on_descriptor ? event_of(given[0]) : std::nullopt;
    if (!position) return real_call(number, given);
    if (number == SYS_read) return read_event(*position, pointer<void>(given[1]), static_cast<std::size_t>(given[2]));
    if (number == SYS_ioctl) {
        const auto request = static_cast<unsigned long>(given[1]);
        if (request == PERF_EVENT_IOC_ENABLE) enable(*position);
        if (request == PERF_EVENT_IOC_DISABLE) return events_[*position].enabled = false, 0;
        if (request == PERF_EVENT_IOC_ID) *pointer<std::uint64_t>(given[2]) = *position + 1;
        return request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_ID ? 0 : -ENOTTY;
    }
    const long result = real_call(number, given);
    if (result >= 0) events_[*position].descriptors += number == SYS_close ? -1 : given[1] == F_DUPFD_CLOEXEC ? 1 : 0;
    return result;
}

}  // namespace fake

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

// Reads six arguments however many were passed, as syscall(2) itself does.
__attribute__((no_sanitize("address"))) long __wrap_syscall(long number, ...) {
    fake::arguments given{};
    va_list list;
    va_start(list, number);
    for (long& argument : given) argument = va_arg(list, long);  // NOLINT(clang-analyzer-valist.Uninitialized)
    va_end(list);
    fake::kernel* kernel = fake::installed;
    fake::serving = true;
    const long result = kernel != nullptr ? kernel->system_call(number, given) : fake::real_call(number, given);
    fake::serving = false;
    if (result < 0) errno = static_cast<int>(-result);
    return result < 0 ? -1 : result;
}

int __wrap_clock_gettime(clockid_t clock, timespec* time) {
    if (fake::installed == nullptr) return __real_clock_gettime(clock, time);
    const std::lock_guard hold{fake::big_lock};
    const fake::kernel* kernel = fake::installed;
    if (kernel == nullptr) return __real_clock_gettime(clock, time);
    *time = {static_cast<time_t>(kernel->now / 1'000'000'000), static_cast<long>(kernel->now % 1'000'000'000)};
    return 0;
}

int __wrap_sched_getcpu() {
    const fake::kernel* kernel = fake::installed;
    return kernel != nullptr ? kernel->current_cpu : __real_sched_getcpu();
}
}
// NOLINTEND(bugprone-reserved-identifier)
