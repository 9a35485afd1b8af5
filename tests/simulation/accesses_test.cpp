// Accesses that compilers do not report by themselves, and operations that the callbacks must perform.
#include "support.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace {

// The traffic of `visit` on every `step`th element of a cold 1 MiB array.
template <class Visit>
mt::traffic visiting(std::size_t step, const Visit& visit) {
    const cold_array<double> a{mebibyte};
    return mt::measure([&, data = a.data(), size = a.size()] {
        for (std::size_t i = 0; i < size; i += step) visit(data + i);
        keep(data);
    });
}

constexpr std::size_t whole = mebibyte / sizeof(double);

}  // namespace

TEST_CASE("the C library's bulk functions count") {
    const cold_array<char> other{mebibyte};
    const auto with_other = [&](const auto& function) {
        other.flush();
        return visiting(whole, [&](double* data) { keep(function(data, other.data())); });
    };
    check_bytes(with_other([](void* a, char* b) { return std::memcpy(a, b, mebibyte); }), 2 * mebibyte, mebibyte);
    check_bytes(with_other([](void* a, char* b) { return std::memmove(a, b, mebibyte); }), 2 * mebibyte, mebibyte);
    check_bytes(with_other([](void* a, char* b) { return std::memcmp(a, b, mebibyte); }), 2 * mebibyte, 0);
    check_bytes(with_other([](void*, char* b) { return std::memset(b, 1, mebibyte / 2); }), mebibyte / 2, mebibyte / 2);
    check_bytes(with_other([](void* a, char* b) { return std::memcmp(a, b, mebibyte); }), 0, 0);
    check_bytes(with_other([](void*, char* b) { return std::memchr(b, 0, mebibyte); }), mebibyte / 2, 0);
    check_bytes(with_other([](void*, char* b) { return std::strlen(b); }), mebibyte / 2, 0);
}

TEST_CASE("small copies of a constant size count") {
    const auto copy = [](double* data) {
        __builtin_memcpy(data, data + 8, 48);
        keep(data);
    };
    check_bytes(visiting(16, copy), mebibyte, mebibyte / 2);
}

TEST_CASE("assigning an object larger than the cache is one pass") {
    using block = std::array<char, 8 * mebibyte>;
    const cold_array<block> blocks{2 * sizeof(block)};
    const auto assign = [data = blocks.data()] {
        data[0] = data[1];
        keep(data);
    };
    check_bytes(mt::measure(assign), 16 * mebibyte, 8 * mebibyte);
}

TEST_CASE("read-modify-write and atomic accesses dirty their lines") {
    check_bytes(visiting(1, [](double* data) { *data += 1; }), mebibyte, mebibyte);
    const auto add = [](void* data) { __atomic_fetch_add(static_cast<int*>(data), 1, __ATOMIC_RELAXED); };
    check_bytes(visiting(8, add), mebibyte, mebibyte);
}

TEMPLATE_TEST_CASE("atomic operations keep their meaning", "", std::uint8_t, std::uint16_t, std::uint32_t,
                   std::uint64_t) {
    std::atomic<TestType> word{0};
    word = 12;
    CHECK(word.exchange(10) == 12);
    CHECK(word.fetch_add(5) == 10);
    CHECK(word.fetch_sub(1) == 15);
    CHECK(word.fetch_and(7) == 14);
    CHECK(word.fetch_or(3) == 6);
    CHECK(word.fetch_xor(5) == 7);
    TestType expected = 1;
    CHECK_FALSE(word.compare_exchange_strong(expected, 9));
    CHECK(expected == 2);
    CHECK(word.compare_exchange_strong(expected, 0));
    const auto count = [&] {
        for (int i = 0; i < 100'001; ++i) ++word;
    };
    std::thread other{count};
    count();
    other.join();
    CHECK(word.load() == static_cast<TestType>(200'002));
}

#if defined(__x86_64__)

TEST_CASE("non-temporal stores fill nothing") {
    check_bytes(visiting(2, [](double* data) { _mm_stream_pd(data, _mm_set1_pd(1)); }), 0, mebibyte);
    const auto two_streams = [](void* data) {
        _mm_stream_si64(static_cast<long long*>(data), 1);
        _mm_stream_si64(static_cast<long long*>(data) + whole / 2, 1);
    };
    const cold_array<double> a{mebibyte};
    const auto fill = [&, data = a.data()] {
        for (std::size_t i = 0; i < whole / 2; ++i) two_streams(data + i);
    };
    read_all(a.data(), a.size());
    check_bytes(mt::measure(fill), 0, mebibyte);
    check_bytes(mt::measure([&] { read_all(a.data(), a.size()); }), mebibyte, 0);
    CHECK(reinterpret_cast<const char*>(a.data() + whole - 1)[0] == 1);
}

TEST_CASE("half-vector loads and stores count") {
    check_bytes(visiting(8, [](double* data) { keep(_mm_loadh_pd(_mm_setzero_pd(), data)); }), mebibyte, 0);
    const auto store = [](void* data) { _mm_storeh_pi(static_cast<__m64*>(data), _mm_set1_ps(1)); };
    check_bytes(visiting(8, store), mebibyte, mebibyte);
}

#endif
#if defined(__AVX2__)

TEST_CASE("AVX broadcasts, gathers and masked accesses count the lanes that are on") {
    check_bytes(visiting(8, [](double* data) { keep(_mm256_broadcast_sd(data)); }), mebibyte, 0);
    check_bytes(visiting(4, [](double* data) { _mm256_stream_pd(data, _mm256_set1_pd(1)); }), 0, mebibyte);

    const auto gather = [](double* data) { keep(_mm256_i32gather_pd(data + 8, _mm_setr_epi32(-8, 0, 8, 16), 8)); };
    check_bytes(visiting(32, gather), mebibyte, 0);
    const auto gather_one = [](double* data) {
        const __m256d second = _mm256_setr_pd(0, -1, 0, 0);
        keep(_mm256_mask_i64gather_pd(second, data, _mm256_setr_epi64x(0, 16, 32, 48), second, 4));
    };
    check_bytes(visiting(32, gather_one), mebibyte / 4, 0);

    // Each vector straddles two lines.
    const auto load_last = [](double* data) { keep(_mm256_maskload_pd(data + 6, _mm256_setr_epi64x(0, 0, 0, -1))); };
    check_bytes(visiting(16, load_last), mebibyte / 2, 0);
    const auto store_ends = [](double* data) {
        _mm256_maskstore_pd(data + 6, _mm256_setr_epi64x(-1, 0, 0, -1), _mm256_set1_pd(1));
    };
    check_bytes(visiting(16, store_ends), mebibyte, mebibyte);
}

#endif
#if defined(__AVX512F__)

TEST_CASE("AVX-512 scatters, masks and compression count the lanes that are on") {
    const auto scatter = [](double* data) {
        _mm512_mask_i32scatter_pd(data, 0x0f, _mm256_setr_epi32(0, 8, 16, 24, 32, 40, 48, 56), _mm512_set1_pd(1), 8);
    };
    check_bytes(visiting(64, scatter), mebibyte / 2, mebibyte / 2);
    check_bytes(visiting(16, [](double* data) { keep(_mm512_maskz_loadu_pd(0xf0, data + 4)); }), mebibyte / 2, 0);
    const auto compress = [](double* data) { _mm512_mask_compressstoreu_pd(data + 4, 0xc3, _mm512_set1_pd(1)); };
    check_bytes(visiting(16, compress), mebibyte / 2, mebibyte / 2);
}

#endif
#if defined(__aarch64__)

TEST_CASE("NEON's structure loads and stores count") {
    check_bytes(visiting(2, [](double* data) { keep(vld1q_f64(data)); }), mebibyte, 0);
    check_bytes(visiting(16, [](double* data) { keep(vld4q_f64(data + 1)); }), mebibyte, 0);
    check_bytes(visiting(16, [](double* data) { keep(vld1q_f64_x2(data + 4)); }), mebibyte / 2, 0);
    check_bytes(visiting(8, [](double* data) { keep(vld2q_dup_f64(data)); }), mebibyte, 0);
    const float64x2x2_t ones{{vdupq_n_f64(1), vdupq_n_f64(1)}};
    check_bytes(visiting(16, [&](double* data) { vst2q_f64(data + 5, ones); }), mebibyte, mebibyte);
    check_bytes(visiting(16, [&](double* data) { vst2q_lane_f64(data, ones, 1); }), mebibyte / 2, mebibyte / 2);
}

#endif

TEST_CASE("a loop that the compiler may vectorise with gathers counts") {
    const cold_array<int> table{mebibyte};
    const cold_array<int> indices{mebibyte / 16};
    for (std::size_t i = 0; i < indices.size(); ++i) indices.data()[i] = static_cast<int>(16 * i);
    indices.flush();
    const auto look_up = [values = table.data(), index = indices.data(), size = indices.size()] {
        int sum = 0;
        for (std::size_t i = 0; i < size; ++i) sum += values[index[i]];
        return sum;
    };
    check_bytes(mt::measure(look_up), mebibyte + mebibyte / 16, 0);
}

TEST_CASE("a mask of bits picks lanes, in place or packed") {
    const auto eight_lanes = [](int packed) {
        return visiting(16, [packed](double* data) {
            const std::uint8_t last_two = 0xc0;
            memtraffic_model_masked(1, data + 4, 8, sizeof(double), packed, &last_two, sizeof last_two);
            read_all(data, 1);
        });
    };
    check_bytes(eight_lanes(0), mebibyte, mebibyte / 2);
    check_bytes(eight_lanes(1), mebibyte / 2, mebibyte / 2);
}
