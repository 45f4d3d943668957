// Lighting, ray marching and fractals: divergent loops that carry vectors.
#include "gpu.h"

// A light is two vectors: position and radius, then colour and intensity.
KERNEL blinn_phong(global const float4 *positions, global const float4 *normals,
                   global const float4 *lights, int light_count, float4 eye, global float4 *colours) {
    const float4 position = positions[item()], normal = normals[item()], albedo = colours[item()];
    const float3 view = normalize(eye.xyz - position.xyz);
    float4 colour = (float4)(0.03f * albedo.xyz, albedo.w);
    for (int i = 0; i < light_count; i++) {
        const float4 place = lights[2 * i], tint = lights[2 * i + 1];
        const float3 offset = place.xyz - position.xyz;
        const float distance = length(offset);
        if (distance > place.w) continue;
        const float3 light = offset / distance;
        const float diffuse = saturate(dot3(normal.xyz, light));
        const float facing = saturate(dot3(normal.xyz, normalize(light + view)));
        const float specular = exp2(normal.w * log2(facing));
        colour.xyz += (albedo.xyz * diffuse + specular) * tint.xyz * tint.w *
                      (1.0f - distance / place.w);
    }
    colours[item()] = saturate4(colour);
}

// Nine spherical-harmonic coefficients for each probe, blended by the probes' weights.
KERNEL probe_lighting(global const float4 *normals, global const float4 *probes, int probe_count,
                      global float4 *colours) {
    const float4 n = normals[item()], quadratic = n.xyzz * n.yzzx;
    float4 sum = 0.0f;
    for (int i = 0; i < probe_count; i++) {
        global const float4 *c = probes + 9 * i;
        float4 light = c[0] + c[1] * n.yyyy + c[2] * n.zzzz + c[3] * n.xxxx;
        light += c[4] * quadratic.xxxx + c[5] * quadratic.yyyy + c[7] * quadratic.wwww;
        light += c[6] * (3.0f * quadratic.z - 1.0f) + c[8] * (n.x * n.x - n.y * n.y);
        sum += (float4)(light.xyz * light.w, light.w);
    }
    colours[item()] = sum / sum.wwww;
}

INLINE float scene_distance(float3 p, float4 box) {
    const float3 outside = fmax(fabs(p) - box.xyz, (float3)0.0f);
    return fmin(length(outside) - box.w, p.y + 1.0f);
}

KERNEL ray_march(global const float4 *rays, float4 eye, float4 box, int steps, global float4 *hits) {
    const float3 direction = rays[item()].xyz;
    float4 point = (float4)(eye.xyz, 0.0f);
    for (int i = 0; i < steps && point.w < eye.w; i++) {
        const float distance = scene_distance(point.xyz, box);
        if (distance < 1e-3f) break;
        point += (float4)(direction, 1.0f) * distance;
    }
    const float2 e = (float2)(1e-3f, -1e-3f);
    const float3 gradient = e.xyy * scene_distance(point.xyz + e.xyy, box) +
                            e.yyx * scene_distance(point.xyz + e.yyx, box) +
                            e.yxy * scene_distance(point.xyz + e.yxy, box) +
                            e.xxx * scene_distance(point.xyz + e.xxx, box);
    hits[item()] = (float4)(normalize(gradient), point.w);
}

// A sphere is two vectors: centre and radius, then colour and emission.
KERNEL trace_spheres(global const float4 *rays, global const float4 *spheres, int sphere_count,
                     int bounces, global float4 *colours) {
    float3 origin = rays[2 * item()].xyz, direction = rays[2 * item() + 1].xyz;
    float3 throughput = 1.0f, colour = 0.0f;
    for (int bounce = 0; bounce < bounces; bounce++) {
        float nearest = 1e30f;
        int hit = -1;
        for (int i = 0; i < sphere_count; i++) {
            const float4 sphere = spheres[2 * i];
            const float3 offset = sphere.xyz - origin;
            const float along = dot3(offset, direction);
            const float chord = along * along - dot3(offset, offset) + sphere.w * sphere.w;
            if (chord < 0.0f) continue;
            const float distance = along - sqrt(chord);
            if (distance > 1e-3f && distance < nearest) nearest = distance, hit = i;
        }
        if (hit < 0) break;
        const float4 sphere = spheres[2 * hit], surface = spheres[2 * hit + 1];
        origin += nearest * direction;
        const float3 normal = (origin - sphere.xyz) / sphere.w;
        direction -= 2.0f * dot3(direction, normal) * normal;
        throughput *= surface.xyz;
        colour += throughput * surface.w;
    }
    colours[item()] = (float4)(colour, 1.0f);
}

// Conditional swizzles permute the lanes of a vector that the loop carries.
KERNEL menger_fold(global float4 *points, float4 offset, int levels) {
    float4 p = (float4)(points[item()].xyz, 1.0f), trap = 1e9f;
    for (int i = 0; i < levels; i++) {
        p.xyz = fabs(p.xyz);
        if (p.x < p.y) p.xy = p.yx;
        if (p.x < p.z) p.xz = p.zx;
        if (p.y < p.z) p.yz = p.zy;
        trap = fmin(trap.yzwx, p);
        p = 3.0f * p - (float4)(2.0f * offset.xyz, 0.0f);
        if (p.z < -offset.z) p.z += 2.0f * offset.z;
    }
    points[item()] = (float4)(trap.zyx, (length(p.xyz) - offset.w) / p.w);
}

KERNEL quaternion_julia(global float4 *points, float4 c, int limit) {
    float4 z = points[item()], derivative = (float4)(0.0f, 0.0f, 0.0f, 1.0f);
    for (int i = 0; i < limit && dot4(z, z) < 16.0f; i++) {
        derivative = 2.0f * quaternion_mul(z, derivative);
        z = quaternion_mul(z, z) + c;
    }
    const float size = dot4(z, z);
    points[item()] = (float4)(z.xyz, 0.17f * log2(size) * sqrt(size / dot4(derivative, derivative)));
}
