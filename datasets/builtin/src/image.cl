// Image filters: vector loads and stores, with channels reordered in between.
#include "gpu.h"

// Each item converts one row. A packed texel (Y0, U, Y1, V) gives two BGRA pixels.
KERNEL yuyv_to_bgra(global const float4 *in, global float4 *out, int pairs) {
    for (int i = item() * pairs; i < (item() + 1) * pairs; i++) {
        const float4 texel = in[i] - (float4)(0.0625f, 0.5f, 0.0625f, 0.5f);
        const float3 chroma = texel.www * (float3)(1.596f, -0.813f, 0.0f) +
                              texel.yyy * (float3)(0.0f, -0.392f, 2.017f);
        out[2 * i] = saturate4((float4)(1.164f * texel.xxx + chroma, 1.0f)).zyxw;
        out[2 * i + 1] = saturate4((float4)(1.164f * texel.zzz + chroma, 1.0f)).zyxw;
    }
}

// A grade is a 3 by 4 colour matrix, then lift and gain, then saturation.
KERNEL colour_grade(global float4 *pixels, constant float4 *grades, int grade_count) {
    float4 colour = pixels[item()].zyxw;
    for (int i = 0; i < grade_count; i++) {
        constant float4 *grade = grades + 4 * i;
        const float4 rgb1 = (float4)(colour.xyz, 1.0f), controls = grade[3];
        colour.xyz = (float3)(dot4(grade[0], rgb1), dot4(grade[1], rgb1), dot4(grade[2], rgb1));
        colour.xyz = controls.xxx + colour.xyz * controls.yyy;
        const float luma = dot3(colour.xyz, (float3)(0.2126f, 0.7152f, 0.0722f));
        colour = mix((float4)((float3)luma, colour.w), colour, controls.z);
    }
    colour.xyz = sqrt(colour.xyz / (colour.xyz + 1.0f));
    pixels[item()] = colour.zyxw;
}

// Each item blurs one column. The window of five vectors shifts on every trip.
KERNEL blur_column(global const float4 *in, global float4 *out, int width, int height,
                   float4 weights) {
    const int x = item();
    float4 a = in[x], b = a, c = a, d = in[clamp_index(1, height) * width + x];
    for (int y = 0; y < height; y++) {
        const float4 e = in[clamp_index(y + 2, height) * width + x];
        out[y * width + x] = c * weights.xxxx + (b + d) * weights.yyyy + (a + e) * weights.zzzz;
        a = b, b = c, c = d, d = e;
    }
}

KERNEL bilateral(global const float4 *in, global float4 *out, int width, int height, int radius,
                 float2 falloff) {
    const int x = item() % (uint)width, y = item() / (uint)width;
    const float4 centre = in[item()];
    float4 sum = 0.0f;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            const float4 tap = in[clamp_index(y + dy, height) * width + clamp_index(x + dx, width)];
            const float3 change = tap.xyz - centre.xyz;
            const float cost = falloff.x * (dx * dx + dy * dy) + falloff.y * dot3(change, change);
            sum += (float4)(tap.xyz, 1.0f) * exp2(-cost);
        }
    out[item()] = (float4)(sum.xyz / sum.www, centre.w);
}

// A vector holds four grey pixels, so the neighbours are lanes of two vectors. Each item does one
// row of an image with a border.
KERNEL sobel_row(global const float4 *in, global float4 *out, int vectors) {
    global const float4 *top = in + item() * vectors, *middle = top + vectors;
    global const float4 *bottom = middle + vectors;
    float4 last_smooth = 0.0f, last_slope = 0.0f;
    for (int i = 0; i < vectors; i++) {
        const float4 smooth = top[i] + 2.0f * middle[i] + bottom[i], slope = bottom[i] - top[i];
        const float4 dx = smooth - (float4)(last_smooth.zw, smooth.xy);
        const float4 dy = (float4)(last_slope.zw, slope.xy) +
                          2.0f * (float4)(last_slope.w, slope.xyz) + slope;
        out[item() * vectors + i] = sqrt(dx * dx + dy * dy);
        last_smooth = smooth, last_slope = slope;
    }
}

INLINE uint4 rotate_bits(uint4 v, uint n) { return v << n | v >> (32 - n); }

// Dither noise from add-rotate-xor rounds. The swizzles turn columns into diagonals and back.
KERNEL dither(global float4 *pixels, uint4 key, int rounds, float strength) {
    uint4 a = (uint4)(item(), 1, 2, 3), b = key, c = key.wzyx, d = ~key.yxwz;
    for (int i = 0; i < rounds; i++) {
        a += b, d = rotate_bits(d ^ a, 16);
        c += d, b = rotate_bits(b ^ c, 12);
        a += b, d = rotate_bits(d ^ a, 8);
        c += d, b = rotate_bits(b ^ c, 7);
        b = b.yzwx, c = c.zwxy, d = d.wxyz;
    }
    const float4 noise = __builtin_convertvector((a ^ c) >> 8, float4) * 0x1p-24f - 0.5f;
    pixels[item()] = floor((pixels[item()] + strength * noise) * 255.0f) * (1.0f / 255.0f);
}
