// One kernel for each of the math functions of libclc. Those on vectors give the tuples.

#define UNARY(type, f)                                                                             \
    kernel void f##_##type(global type *out, global const type *x) {                               \
        size_t i = get_global_id(0);                                                               \
        out[i] = f(x[i]);                                                                          \
    }

#define BINARY(type, f)                                                                            \
    kernel void f##_##type(global type *out, global const type *x, global const type *y) {         \
        size_t i = get_global_id(0);                                                               \
        out[i] = f(x[i], y[i]);                                                                    \
    }

UNARY(float, sin)
UNARY(float, cos)
UNARY(float, tan)
UNARY(float, sinpi)
UNARY(float, tanpi)
UNARY(float, sinh)
UNARY(float, cosh)
UNARY(float, asinh)
UNARY(float, acosh)
UNARY(float, atanh)
UNARY(float, erf)
UNARY(float, erfc)
UNARY(float, lgamma)
UNARY(float, log1p)
BINARY(float, pow)
BINARY(float, powr)
BINARY(float, remainder)
BINARY(float, fmod)

UNARY(float2, asin)
UNARY(float2, acos)
UNARY(float2, cbrt)
UNARY(float2, cospi)
UNARY(float2, expm1)
UNARY(float2, tanh)
BINARY(float2, atan2)

UNARY(float4, sin)
UNARY(float4, erf)
BINARY(float4, pow)
UNARY(float4, atan)
UNARY(float4, exp)
UNARY(float4, exp10)
UNARY(float4, log)
UNARY(float4, log10)
UNARY(float4, normalize)
BINARY(float4, hypot)
BINARY(float4, cross)
BINARY(float4, nextafter)
