// The little of OpenCL's library that the kernels need, from Clang's builtins, so that no call
// survives. Work-groups are one-dimensional, with 64 items.
#pragma once

typedef unsigned uint;
typedef float float2 __attribute__((ext_vector_type(2)));
typedef float float3 __attribute__((ext_vector_type(3)));
typedef float float4 __attribute__((ext_vector_type(4)));
typedef uint uint4 __attribute__((ext_vector_type(4)));

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(64, 1, 1))) void

INLINE int item(void) {
#ifdef __AMDGCN__
    return __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
#else
    return __builtin_r600_read_tgid_x() * 64 + __builtin_r600_read_tidig_x();
#endif
}

#define sqrt __builtin_elementwise_sqrt
#define fabs __builtin_elementwise_abs
#define floor __builtin_elementwise_floor
#define exp2 __builtin_elementwise_exp2
#define log2 __builtin_elementwise_log2
#define fmin __builtin_elementwise_minnum
#define fmax __builtin_elementwise_maxnum

INLINE int clamp_index(int i, int count) { return i < 0 ? 0 : i >= count ? count - 1 : i; }
INLINE float saturate(float x) { return fmin(fmax(x, 0.0f), 1.0f); }
INLINE float4 saturate4(float4 v) { return fmin(fmax(v, (float4)0.0f), (float4)1.0f); }
INLINE float4 mix(float4 a, float4 b, float t) { return a + (b - a) * t; }
INLINE float dot3(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE float dot4(float4 a, float4 b) { return dot3(a.xyz, b.xyz) + a.w * b.w; }
INLINE float3 cross(float3 a, float3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }
INLINE float length(float3 v) { return sqrt(dot3(v, v)); }
INLINE float3 normalize(float3 v) { return v * (1.0f / length(v)); }

// Quaternions keep their real part in w.
INLINE float4 quaternion_mul(float4 a, float4 b) {
    const float4 flip = (float4)(1.0f, 1.0f, 1.0f, -1.0f);
    return a.wwww * b + (a.xyzx * b.wwwx + a.yzxy * b.zxyy) * flip - a.zxyz * b.yzxz;
}

INLINE float3 rotate(float4 q, float3 v) {
    return v + 2.0f * cross(q.xyz, cross(q.xyz, v) + q.w * v);
}
