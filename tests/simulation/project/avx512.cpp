// One intrinsic of each form that the prelude's macros wrap.
#if defined(__AVX512F__)
#include <immintrin.h>

__m512d every_form(double* data, __m256i indices, __mmask8 mask) {
    __m512d value = _mm512_mask_i32gather_pd(_mm512_maskz_loadu_pd(mask, data), mask, indices, data, 8);
    value = _mm512_mask_expandloadu_pd(value, mask, data);
    _mm512_mask_i32scatter_pd(data, mask, indices, value, 8);
    _mm512_mask_compressstoreu_pd(data, mask, value);
    _mm512_mask_cvtepi64_storeu_epi16(data, mask, _mm512_castpd_si512(value));
    _mm_mask_store_sd(data, mask, _mm_maskz_load_sd(mask, data));
    _mm512_stream_pd(data, value);
    return value;
}
#endif
