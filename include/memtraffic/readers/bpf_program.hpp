// The BPF program that copies the counts of many perf groups into mapped memory, and the maps that it uses.
#pragma once

#include <atomic>
#include <cstdint>
#include <new>
#include <string>

#include "../os/bpf.hpp"
#include "perf_group.hpp"

namespace memtraffic::detail {

/// In a slot a group takes `size + 2` words: its leader's count, its enabled and running times, then the other counts.
struct batched_group {
    perf_group* group = nullptr;
    std::size_t word = 0;  ///< In the reader's part of a snapshot.
    std::size_t size = 0;
    batched_group* next = nullptr;

    // Only where the program gives no times: the last plain read, and the last one that found something amiss.
    std::uint64_t checked_at = 0;
    std::uint64_t running = 0;
    std::uint64_t flawed_until = 0;
    fault flaw = fault::none;
};

enum class batch_route : std::uint8_t {
    nearby,  ///< Any CPU of the socket can read it, which spares an interrupt.
    owner,
    plain,  ///< Running the program has failed.
};

/// The groups that one run of the program reads. They belong to one CPU.
struct batch {
    /// Bounds the time with interrupts off, and keeps offsets and jumps within an instruction's 16 bits.
    static constexpr std::size_t most_words = 256;

    int cpu = -1;
    int socket = -1;
    std::size_t words = 0;
    batched_group* first = nullptr;
    std::atomic<batch_route> route{batch_route::plain};
    std::atomic<std::uint64_t> read_plainly_at{0};  ///< By `os::rough_time`. Only where the program gives no times.
};

/// A descriptor that is closed only if it is still ours.
class bpf_object {
public:
    bpf_object() = default;
    bpf_object(const bpf_object&) = delete;
    bpf_object& operator=(const bpf_object&) = delete;
    ~bpf_object() { close(); }

    /// Takes a descriptor or an error.
    MEMTRAFFIC_COLD long adopt(long opened) noexcept {
        if (opened < 0) return opened;
        descriptor = os::move_aside(static_cast<int>(opened));
        const long error = os::bpf_identify(descriptor, identity);
        if (error < 0) os::close_descriptor(std::exchange(descriptor, -1));
        return error;
    }

    MEMTRAFFIC_COLD void close() noexcept {
        if (descriptor < 0) return;
        std::uint64_t found = 0;
        const long error = os::bpf_identify(descriptor, found);
        bool ours = error == 0 && found == identity;
        // A process that may no longer call bpf(2) has opened no BPF object of its own since.
        if (error == -EPERM || error == -EACCES || error == -ENOSYS) {
            survives([&] {
                std::string kind;
                os::read_link(concat({"/proc/self/fd/", descriptor}), kind);
                ours = starts_with(kind, "anon_inode:bpf-");
            });
        }
        if (ours) os::close_descriptor(descriptor);
        descriptor = -1;
    }

    int descriptor = -1;
    std::uint64_t identity = 0;
};

class bpf_program {
public:
    /// Concurrent callers each run it with a slot of their own.
    static constexpr unsigned slots = 64;

    ~bpf_program() { unload(); }

    /// With `timed`, leaders are read by `bpf_perf_event_read_value`, which some kernels' verifiers reject.
    MEMTRAFFIC_COLD long load(const batch* batches, std::size_t count, bool timed) noexcept {
        unload();
        const long error = build(batches, count, timed);
        if (error < 0) unload();
        return error;
    }

    /// Closing the array of events drops the kernel's references to them.
    MEMTRAFFIC_COLD void unload() noexcept {
        program_.close();
        events_.close();
        if (results_ != nullptr) os::bpf_unmap_words(std::exchange(results_, nullptr), buffer_bytes());
    }

    long run(std::size_t batch_index, int cpu, unsigned slot) const noexcept {
        const std::uint64_t arguments[] = {static_cast<std::uint64_t>(seal()), slot, batch_index};
        const long result = os::bpf_run(program_.descriptor, cpu, arguments, sizeof arguments);
        return MEMTRAFFIC_LIKELY(result == seal()) ? 0 : result < 0 ? result : -EBADF;
    }

    [[nodiscard]] const std::uint64_t* results(unsigned slot) const noexcept { return results_ + slot * slot_words_; }

private:
    enum opcode : std::uint8_t {
        add_number = 0x07,
        add_register = 0x0f,
        load_wide = 0x18,
        multiply_number = 0x27,
        jump_unless_number = 0x55,
        and_number = 0x57,
        load_word = 0x79,
        store_word = 0x7b,
        call_helper = 0x85,
        leave = 0x95,
        move_number = 0xb7,
        move_register = 0xbf,
        jump_if_number = 0x15,
    };

    /// The program takes and returns this, so one that has taken over the descriptor's number is told apart.
    [[nodiscard]] long seal() const noexcept { return static_cast<long>((events_.identity & 0x3fff'ffffU) + 1); }
    [[nodiscard]] std::uint32_t buffer_bytes() const noexcept {
        return static_cast<std::uint32_t>(slots * slot_words_ * 8);
    }

    long build(const batch* batches, std::size_t count, bool timed) noexcept {
        std::size_t words = 0;
        for (const batch* each = batches; each != batches + count; ++each) {
            words += each->words;
            // Whole cache lines, so that callers do not share one.
            if (each->words > slot_words_) slot_words_ = (each->words + 7) / 8 * 8;
        }
        bpf_object buffer;
        long error = events_.adopt(os::bpf_create_event_array(static_cast<std::uint32_t>(words)));
        if (error == 0) error = buffer.adopt(os::bpf_create_buffer(buffer_bytes()));
        if (error < 0) return error;
        results_ = os::bpf_map_words(buffer.descriptor, buffer_bytes());
        auto* code = new (std::nothrow) os::bpf_instruction[16 + 3 * count + 5 * words];
        error = results_ == nullptr || code == nullptr
                    ? -ENOMEM
                    : program_.adopt(os::bpf_load(code, write(code, batches, count, timed, buffer.descriptor)));
        delete[] code;

        std::uint32_t index = 0;
        for (const batch* each = batches; each != batches + count; ++each) {
            for (const batched_group* unit = each->first; error == 0 && unit != nullptr; unit = unit->next) {
                for (std::size_t i = 0; error == 0 && i < unit->size; ++i) {
                    error = os::bpf_store_event(events_.descriptor, index++, unit->group->descriptor_for_bpf(i));
                }
            }
        }
        return error;
    }

    MEMTRAFFIC_COLD static void put(os::bpf_instruction*& next, opcode code, unsigned destination, unsigned source,
                                    std::size_t offset, long immediate) noexcept {
        *next = {code, 0, 0, static_cast<std::int16_t>(offset), static_cast<std::int32_t>(immediate)};
        next->destination = destination & 0xfU;
        next->source = source & 0xfU;
        ++next;
        if (code == load_wide) *next++ = {};
    }

    /// Returns the number of instructions. Register 6 points to the slot, 7 is the batch, and 8 the array of events.
    std::uint32_t write(os::bpf_instruction* code, const batch* batches, std::size_t count, bool timed,
                        int buffer) const noexcept {
        constexpr unsigned as_map = 1;
        constexpr unsigned as_map_value = 2;
        constexpr long perf_event_read = 22;
        constexpr long perf_event_read_value = 55;
        os::bpf_instruction* next = code;
        put(next, load_word, 2, 1, 0, 0);
        put(next, move_number, 0, 0, 0, 0);
        put(next, jump_if_number, 2, 0, 1, seal());
        put(next, leave, 0, 0, 0, 0);
        put(next, load_word, 2, 1, 8, 0);
        put(next, and_number, 2, 0, 0, slots - 1);
        put(next, multiply_number, 2, 0, 0, static_cast<long>(slot_words_ * 8));
        put(next, load_wide, 6, as_map_value, 0, buffer);
        put(next, add_register, 6, 2, 0, 0);
        put(next, load_word, 7, 1, 16, 0);
        put(next, load_wide, 8, as_map, 0, events_.descriptor);
        long index = 0;
        for (std::size_t number = 0; number < count; ++number) {
            os::bpf_instruction* skip = next;
            put(next, jump_unless_number, 7, 0, 0, static_cast<long>(number));
            std::size_t word = 0;
            for (const batched_group* unit = batches[number].first; unit != nullptr; unit = unit->next) {
                for (std::size_t i = 0; i < unit->size; word += i++ == 0 ? 3U : 1U) {
                    put(next, move_register, 1, 8, 0, 0);
                    put(next, move_number, 2, 0, 0, index++);
                    if (timed && i == 0) {
                        put(next, move_register, 3, 6, 0, 0);
                        put(next, add_number, 3, 0, 0, static_cast<long>(word * 8));
                        put(next, move_number, 4, 0, 0, 24);
                        put(next, call_helper, 0, 0, 0, perf_event_read_value);
                    } else {
                        put(next, call_helper, 0, 0, 0, perf_event_read);
                        put(next, store_word, 6, 0, word * 8, 0);
                    }
                }
            }
            put(next, move_number, 0, 0, 0, seal());
            put(next, leave, 0, 0, 0, 0);
            skip->offset = static_cast<std::int16_t>(next - skip - 1);
        }
        put(next, leave, 0, 0, 0, 0);
        return static_cast<std::uint32_t>(next - code);
    }

    bpf_object program_;
    bpf_object events_;
    const std::uint64_t* results_ = nullptr;
    std::size_t slot_words_ = 0;
};

}  // namespace memtraffic::detail
