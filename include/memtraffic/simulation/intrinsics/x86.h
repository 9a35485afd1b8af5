/* How each kind of x86 builtin reports its access. The names are those of GCC's and Clang's intrinsic headers. */
#pragma once
/* NOLINTBEGIN */

#define MEMTRAFFIC_LANES(vector) (sizeof(vector) / sizeof((vector)[0]))

#define MEMTRAFFIC_X86_LOAD(name, size, p) MEMTRAFFIC_ACCESS(0, size, p, __builtin_ia32_##name(__mt_p))
#define MEMTRAFFIC_X86_LOAD_HALF(name, v, p) MEMTRAFFIC_ACCESS(0, 8, p, __builtin_ia32_##name(v, __mt_p))
#define MEMTRAFFIC_X86_STORE_HALF(name, p, v) MEMTRAFFIC_ACCESS(1, 8, p, __builtin_ia32_##name(__mt_p, v))
#define MEMTRAFFIC_X86_STREAM(name, p, v) MEMTRAFFIC_STREAM(sizeof __mt_v, p, v, __builtin_ia32_##name(__mt_p, __mt_v))
#define MEMTRAFFIC_X86_STREAM_LOW(name, p, v) \
    MEMTRAFFIC_STREAM(sizeof __mt_v[0], p, v, __builtin_ia32_##name(__mt_p, __mt_v))

/* `lanes` and `lane_size` may name the vector __mt_v; `call` also names the pointer __mt_p and the mask __mt_m. */
#define MEMTRAFFIC_X86_MASKED(write, lanes, lane_size, packed, p, v, m, call)                     \
    (__extension__({                                                                              \
        MEMTRAFFIC_LET(__mt_p, p);                                                                \
        MEMTRAFFIC_LET(__mt_v, v);                                                                \
        MEMTRAFFIC_LET(__mt_m, m);                                                                \
        memtraffic_model_masked(write, __mt_p, lanes, lane_size, packed, &__mt_m, sizeof __mt_m); \
        call;                                                                                     \
    }))
#define MEMTRAFFIC_X86_BIT_MASK(name, write, lanes, lane_size, packed, p, v, m) \
    MEMTRAFFIC_X86_MASKED(write, lanes, lane_size, packed, p, v, m, __builtin_ia32_##name(__mt_p, __mt_v, __mt_m))
#define MEMTRAFFIC_X86_LANES(name, write, p, v, m) \
    MEMTRAFFIC_X86_BIT_MASK(name, write, MEMTRAFFIC_LANES(__mt_v), sizeof __mt_v[0], 0, p, v, m)
#define MEMTRAFFIC_X86_PACKED(name, write, p, v, m) \
    MEMTRAFFIC_X86_BIT_MASK(name, write, MEMTRAFFIC_LANES(__mt_v), sizeof __mt_v[0], 1, p, v, m)
#define MEMTRAFFIC_X86_LOW_LANE(name, write, p, v, m) \
    MEMTRAFFIC_X86_BIT_MASK(name, write, 1, sizeof __mt_v[0], 0, p, v, m)
#define MEMTRAFFIC_X86_NARROWING(name, lane_size, p, v, m) \
    MEMTRAFFIC_X86_BIT_MASK(name, 1, MEMTRAFFIC_LANES(__mt_v), lane_size, 0, p, v, m)
#define MEMTRAFFIC_X86_SIGN_MASK(write, p, v, m, call) \
    MEMTRAFFIC_X86_MASKED(write, MEMTRAFFIC_LANES(__mt_m), sizeof __mt_m[0], 0, p, v, m, call)
#define MEMTRAFFIC_X86_MASK_LOAD(name, p, m) \
    MEMTRAFFIC_X86_SIGN_MASK(0, p, 0, m, ((void)__mt_v, __builtin_ia32_##name(__mt_p, __mt_m)))
#define MEMTRAFFIC_X86_MASK_STORE(name, p, m, v) \
    MEMTRAFFIC_X86_SIGN_MASK(1, p, v, m, __builtin_ia32_##name(__mt_p, __mt_m, __mt_v))

/* The shorter of the data and the indices __mt_i gives the number of lanes. */
#define MEMTRAFFIC_X86_INDEXED(write, p, v, i, m, scale, call)                                                         \
    (__extension__({                                                                                                   \
        MEMTRAFFIC_LET(__mt_p, p);                                                                                     \
        MEMTRAFFIC_LET(__mt_v, v);                                                                                     \
        MEMTRAFFIC_LET(__mt_i, i);                                                                                     \
        MEMTRAFFIC_LET(__mt_m, m);                                                                                     \
        memtraffic_model_indexed(                                                                                      \
            write, __mt_p,                                                                                             \
            MEMTRAFFIC_LANES(__mt_v) < MEMTRAFFIC_LANES(__mt_i) ? MEMTRAFFIC_LANES(__mt_v) : MEMTRAFFIC_LANES(__mt_i), \
            sizeof __mt_v[0], &__mt_i, sizeof __mt_i[0], scale, &__mt_m, sizeof __mt_m);                               \
        call;                                                                                                          \
    }))
#define MEMTRAFFIC_X86_GATHER(name, v, p, i, m, scale) \
    MEMTRAFFIC_X86_INDEXED(0, p, v, i, m, scale, __builtin_ia32_##name(__mt_v, __mt_p, __mt_i, __mt_m, scale))
#define MEMTRAFFIC_X86_SCATTER(name, p, m, i, v, scale) \
    MEMTRAFFIC_X86_INDEXED(1, p, v, i, m, scale, __builtin_ia32_##name(__mt_p, __mt_m, __mt_i, __mt_v, scale))

/* clang-format off */
#define __builtin_ia32_maskmovdqu(v, m, p) MEMTRAFFIC_STREAM(16, p, v, __builtin_ia32_maskmovdqu(__mt_v, m, __mt_p))
#define __builtin_ia32_directstoreu_u32(...) MEMTRAFFIC_X86_STREAM(directstoreu_u32, __VA_ARGS__)
#define __builtin_ia32_directstoreu_u64(...) MEMTRAFFIC_X86_STREAM(directstoreu_u64, __VA_ARGS__)
#define __builtin_ia32_directstore_u32(...) MEMTRAFFIC_X86_STREAM(directstore_u32, __VA_ARGS__)
#define __builtin_ia32_directstore_u64(...) MEMTRAFFIC_X86_STREAM(directstore_u64, __VA_ARGS__)
#define __builtin_ia32_movntdq(...) MEMTRAFFIC_X86_STREAM(movntdq, __VA_ARGS__)
#define __builtin_ia32_movntdq256(...) MEMTRAFFIC_X86_STREAM(movntdq256, __VA_ARGS__)
#define __builtin_ia32_movntdq512(...) MEMTRAFFIC_X86_STREAM(movntdq512, __VA_ARGS__)
#define __builtin_ia32_movnti(...) MEMTRAFFIC_X86_STREAM(movnti, __VA_ARGS__)
#define __builtin_ia32_movnti64(...) MEMTRAFFIC_X86_STREAM(movnti64, __VA_ARGS__)
#define __builtin_ia32_movntpd(...) MEMTRAFFIC_X86_STREAM(movntpd, __VA_ARGS__)
#define __builtin_ia32_movntpd256(...) MEMTRAFFIC_X86_STREAM(movntpd256, __VA_ARGS__)
#define __builtin_ia32_movntpd512(...) MEMTRAFFIC_X86_STREAM(movntpd512, __VA_ARGS__)
#define __builtin_ia32_movntps(...) MEMTRAFFIC_X86_STREAM(movntps, __VA_ARGS__)
#define __builtin_ia32_movntps256(...) MEMTRAFFIC_X86_STREAM(movntps256, __VA_ARGS__)
#define __builtin_ia32_movntps512(...) MEMTRAFFIC_X86_STREAM(movntps512, __VA_ARGS__)
#define __builtin_ia32_movntq(...) MEMTRAFFIC_X86_STREAM(movntq, __VA_ARGS__)
#define __builtin_ia32_movntsd(...) MEMTRAFFIC_X86_STREAM_LOW(movntsd, __VA_ARGS__)
#define __builtin_ia32_movntss(...) MEMTRAFFIC_X86_STREAM_LOW(movntss, __VA_ARGS__)

#define __builtin_ia32_lddqu(...) MEMTRAFFIC_X86_LOAD(lddqu, 16, __VA_ARGS__)
#define __builtin_ia32_movntdqa(...) MEMTRAFFIC_X86_LOAD(movntdqa, 16, __VA_ARGS__)
#define __builtin_ia32_vbroadcastf128_pd256(...) MEMTRAFFIC_X86_LOAD(vbroadcastf128_pd256, 16, __VA_ARGS__)
#define __builtin_ia32_vbroadcastf128_ps256(...) MEMTRAFFIC_X86_LOAD(vbroadcastf128_ps256, 16, __VA_ARGS__)
#define __builtin_ia32_lddqu256(...) MEMTRAFFIC_X86_LOAD(lddqu256, 32, __VA_ARGS__)
#define __builtin_ia32_movntdqa256(...) MEMTRAFFIC_X86_LOAD(movntdqa256, 32, __VA_ARGS__)
#define __builtin_ia32_movntdqa512(...) MEMTRAFFIC_X86_LOAD(movntdqa512, 64, __VA_ARGS__)
#define __builtin_ia32_vbroadcastss(...) MEMTRAFFIC_X86_LOAD(vbroadcastss, 4, __VA_ARGS__)
#define __builtin_ia32_vbroadcastss256(...) MEMTRAFFIC_X86_LOAD(vbroadcastss256, 4, __VA_ARGS__)
#define __builtin_ia32_vbroadcastsd256(...) MEMTRAFFIC_X86_LOAD(vbroadcastsd256, 8, __VA_ARGS__)
#define __builtin_ia32_loadhpd(...) MEMTRAFFIC_X86_LOAD_HALF(loadhpd, __VA_ARGS__)
#define __builtin_ia32_loadhps(...) MEMTRAFFIC_X86_LOAD_HALF(loadhps, __VA_ARGS__)
#define __builtin_ia32_loadlpd(...) MEMTRAFFIC_X86_LOAD_HALF(loadlpd, __VA_ARGS__)
#define __builtin_ia32_loadlps(...) MEMTRAFFIC_X86_LOAD_HALF(loadlps, __VA_ARGS__)
#define __builtin_ia32_storehps(...) MEMTRAFFIC_X86_STORE_HALF(storehps, __VA_ARGS__)
#define __builtin_ia32_storelps(...) MEMTRAFFIC_X86_STORE_HALF(storelps, __VA_ARGS__)

#define __builtin_ia32_maskloadd(...) MEMTRAFFIC_X86_MASK_LOAD(maskloadd, __VA_ARGS__)
#define __builtin_ia32_maskloadd256(...) MEMTRAFFIC_X86_MASK_LOAD(maskloadd256, __VA_ARGS__)
#define __builtin_ia32_maskloadpd(...) MEMTRAFFIC_X86_MASK_LOAD(maskloadpd, __VA_ARGS__)
#define __builtin_ia32_maskloadpd256(...) MEMTRAFFIC_X86_MASK_LOAD(maskloadpd256, __VA_ARGS__)
#define __builtin_ia32_maskloadps(...) MEMTRAFFIC_X86_MASK_LOAD(maskloadps, __VA_ARGS__)
#define __builtin_ia32_maskloadps256(...) MEMTRAFFIC_X86_MASK_LOAD(maskloadps256, __VA_ARGS__)
#define __builtin_ia32_maskloadq(...) MEMTRAFFIC_X86_MASK_LOAD(maskloadq, __VA_ARGS__)
#define __builtin_ia32_maskloadq256(...) MEMTRAFFIC_X86_MASK_LOAD(maskloadq256, __VA_ARGS__)
#define __builtin_ia32_maskstored(...) MEMTRAFFIC_X86_MASK_STORE(maskstored, __VA_ARGS__)
#define __builtin_ia32_maskstored256(...) MEMTRAFFIC_X86_MASK_STORE(maskstored256, __VA_ARGS__)
#define __builtin_ia32_maskstorepd(...) MEMTRAFFIC_X86_MASK_STORE(maskstorepd, __VA_ARGS__)
#define __builtin_ia32_maskstorepd256(...) MEMTRAFFIC_X86_MASK_STORE(maskstorepd256, __VA_ARGS__)
#define __builtin_ia32_maskstoreps(...) MEMTRAFFIC_X86_MASK_STORE(maskstoreps, __VA_ARGS__)
#define __builtin_ia32_maskstoreps256(...) MEMTRAFFIC_X86_MASK_STORE(maskstoreps256, __VA_ARGS__)
#define __builtin_ia32_maskstoreq(...) MEMTRAFFIC_X86_MASK_STORE(maskstoreq, __VA_ARGS__)
#define __builtin_ia32_maskstoreq256(...) MEMTRAFFIC_X86_MASK_STORE(maskstoreq256, __VA_ARGS__)

#include "x86_indexed.h"
#include "x86_masked.h"

/* NOLINTEND */
