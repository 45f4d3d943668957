// Animation and physics: quaternions, matrices and particles held in many vectors at once.
#include "gpu.h"

// A bone is the three rows of an affine matrix. An influence is a bone's number and a weight.
KERNEL skin_matrices(global float4 *positions, global float4 *normals, global const float4 *bones,
                     global const float2 *influences, int per_vertex) {
    float4 x = 0.0f, y = 0.0f, z = 0.0f;
    for (int i = 0; i < per_vertex; i++) {
        const float2 influence = influences[item() * per_vertex + i];
        global const float4 *bone = bones + 3 * (int)influence.x;
        x += bone[0] * influence.yyyy;
        y += bone[1] * influence.yyyy;
        z += bone[2] * influence.yyyy;
    }
    const float4 p = positions[item()], n = normals[item()];
    positions[item()] = (float4)(dot4(x, p), dot4(y, p), dot4(z, p), p.w);
    const float3 turned = (float3)(dot3(x.xyz, n.xyz), dot3(y.xyz, n.xyz), dot3(z.xyz, n.xyz));
    normals[item()] = (float4)(normalize(turned), n.w);
}

KERNEL skin_dual_quaternions(global float4 *positions, global const float4 *bones,
                             global const float2 *influences, int per_vertex) {
    float4 real = 0.0f, dual = 0.0f;
    for (int i = 0; i < per_vertex; i++) {
        const float2 influence = influences[item() * per_vertex + i];
        global const float4 *bone = bones + 2 * (int)influence.x;
        const float weight = dot4(real, bone[0]) < 0.0f ? -influence.y : influence.y;
        real += weight * bone[0];
        dual += weight * bone[1];
    }
    const float scale = 1.0f / sqrt(dot4(real, real));
    real *= scale, dual *= scale;
    const float3 shift = real.www * dual.xyz - dual.www * real.xyz + cross(real.xyz, dual.xyz);
    positions[item()].xyz = rotate(real, positions[item()].xyz) + 2.0f * shift;
}

// Walks from a joint to the root, multiplying column-major 4 by 4 matrices.
KERNEL world_matrices(global const float4 *locals, global const int *parents, global float4 *out) {
    float4 m[4];
    for (int j = 0; j < 4; j++) m[j] = locals[4 * item() + j];
    for (int joint = parents[item()]; joint >= 0; joint = parents[joint]) {
        global const float4 *p = locals + 4 * joint;
#pragma unroll
        for (int j = 0; j < 4; j++)
            m[j] = p[0] * m[j].xxxx + p[1] * m[j].yyyy + p[2] * m[j].zzzz + p[3] * m[j].wwww;
    }
    // The result is row-major.
    out[4 * item()] = (float4)(m[0].x, m[1].x, m[2].x, m[3].x);
    out[4 * item() + 1] = (float4)(m[0].y, m[1].y, m[2].y, m[3].y);
    out[4 * item() + 2] = (float4)(m[0].z, m[1].z, m[2].z, m[3].z);
    out[4 * item() + 3] = (float4)(m[0].w, m[1].w, m[2].w, m[3].w);
}

// A body's mass is in w.
KERNEL n_body(global const float4 *bodies, global float4 *moved, global float4 *velocities,
              int count, float dt, float softening) {
    const float4 self = bodies[item()];
    float4 field = 0.0f; // acceleration and potential
#pragma unroll 2
    for (int i = 0; i < count; i++) {
        const float4 other = bodies[i];
        const float3 offset = other.xyz - self.xyz;
        const float inverse = 1.0f / sqrt(dot3(offset, offset) + softening);
        field += (float4)(offset * inverse * inverse, -1.0f) * other.wwww * inverse;
    }
    const float3 velocity = velocities[item()].xyz + dt * field.xyz;
    velocities[item()] = (float4)(velocity, field.w);
    moved[item()] = (float4)(self.xyz + dt * velocity, self.w);
}

// Euler's equations for a free rigid body, by the midpoint rule.
KERNEL spin_bodies(global float4 *orientations, global float4 *spins, global const float4 *inertias,
                   int steps, float dt) {
    const float3 inertia = inertias[item()].xyz, coupling = (inertia.yzx - inertia.zxy) / inertia;
    float4 q = orientations[item()], spin = spins[item()];
    for (int i = 0; i < steps; i++) {
        const float3 middle = spin.xyz + 0.5f * dt * coupling * spin.yzx * spin.zxy;
        spin.xyz += dt * coupling * middle.yzx * middle.zxy;
        q += 0.5f * dt * quaternion_mul(q, (float4)(middle, 0.0f));
        q *= 1.0f / sqrt(dot4(q, q));
    }
    orientations[item()] = q;
    spins[item()] = spin;
}

// Verlet integration against planes. The old and new positions trade places on every step.
KERNEL bounce_particles(global float4 *positions, global float4 *previous, constant float4 *planes,
                        int plane_count, float4 gravity_and_drag, int steps) {
    float4 now = positions[item()], before = previous[item()];
    for (int step = 0; step < steps; step++) {
        float4 next = now;
        next.xyz += (now.xyz - before.xyz) * gravity_and_drag.www + gravity_and_drag.xyz;
        for (int i = 0; i < plane_count; i++) {
            const float4 plane = planes[i];
            const float depth = dot3(plane.xyz, next.xyz) + plane.w - next.w;
            if (depth < 0.0f) next.xyz -= 2.0f * depth * plane.xyz;
        }
        before = now, now = next;
    }
    positions[item()] = now;
    previous[item()] = before;
}
