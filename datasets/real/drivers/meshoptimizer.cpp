// Reorders, compresses, simplifies, clusters and rasterises a bumpy terrain.
#include "common.h"
#include <algorithm>
#include <meshoptimizer.h>
#include <vector>

struct Vertex {
    float x, y, z;
};

static const unsigned SIDE = 96;

// A digest of the triangles that depends neither on their order nor on which corner comes first.
static uint32_t shape(const std::vector<unsigned> &indices) {
    uint32_t sum = 0;
    for (size_t at = 0; at < indices.size(); at += 3) {
        unsigned corners[3] = {indices[at], indices[at + 1], indices[at + 2]};
        std::rotate(corners, std::min_element(corners, corners + 3), corners + 3);
        sum += digest(corners, sizeof corners);
    }
    return sum;
}

static void work(const std::vector<Vertex> &vertices, std::vector<unsigned> indices) {
    const size_t count = indices.size(), size = sizeof(Vertex), points = vertices.size();
    const float *positions = &vertices[0].x;
    const uint32_t original = shape(indices);
    meshopt_optimizeVertexCache(indices.data(), indices.data(), count, points);
    meshopt_optimizeOverdraw(indices.data(), indices.data(), count, positions, points, size, 1.05f);
    unsigned misses = meshopt_analyzeVertexCache(indices.data(), count, points, 16, 0, 0).vertices_transformed;
    require(shape(indices) == original && misses < count / 3, "reordering");

    std::vector<unsigned char> packed(meshopt_encodeIndexBufferBound(count, points));
    size_t index_bytes = meshopt_encodeIndexBuffer(packed.data(), packed.size(), indices.data(), count);
    std::vector<unsigned> other(count);
    require(!meshopt_decodeIndexBuffer(other.data(), count, sizeof(unsigned), packed.data(), index_bytes), "decode");
    require(shape(other) == original, "the indices survive");
    packed.resize(meshopt_encodeVertexBufferBound(points, size));
    size_t vertex_bytes = meshopt_encodeVertexBuffer(packed.data(), packed.size(), vertices.data(), points, size);
    std::vector<Vertex> unpacked(points);
    require(!meshopt_decodeVertexBuffer(unpacked.data(), points, size, packed.data(), vertex_bytes), "decode");
    require(!memcmp(unpacked.data(), vertices.data(), points * size), "the vertices survive");

    size_t bound = meshopt_buildMeshletsBound(count, 64, 96), triangles = 0;
    std::vector<meshopt_Meshlet> meshlets(bound);
    std::vector<unsigned> members(bound * 64);
    std::vector<unsigned char> corners(bound * 96 * 3);
    meshlets.resize(meshopt_buildMeshlets(meshlets.data(), members.data(), corners.data(), indices.data(), count,
                                          positions, points, size, 64, 96, 0.25f));
    for (const meshopt_Meshlet &meshlet : meshlets) triangles += meshlet.triangle_count;
    require(3 * triangles == count, "every triangle is in a meshlet");

    float error;
    other.resize(meshopt_simplify(other.data(), indices.data(), count, positions, points, size, count / 6, 0.1f, 0, &error));
    require(!other.empty() && other.size() <= count / 5 && error <= 0.1f, "simplify");
    unsigned pixels = meshopt_analyzeOverdraw(other.data(), other.size(), positions, points, size).pixels_covered;
    printf("%u misses, %zu + %zu bytes, %zu meshlets, simplified %08x, %u pixels\n", misses, index_bytes,
           vertex_bytes, meshlets.size(), shape(other), pixels);
}

int main(int argc, char **argv) {
    std::vector<Vertex> vertices;
    std::vector<unsigned> indices;
    for (unsigned y = 0; y < SIDE; y++)
        for (unsigned x = 0; x < SIDE; x++) {
            float hill = float(x % 32 * (32 - x % 32) + y % 24 * (24 - y % 24)) / 32;
            vertices.push_back({float(x), float(y), hill + float(next_random() % 16) / 64});
            unsigned at = y * SIDE + x;
            if (x > 0 && y > 0) indices.insert(indices.end(), {at, at - 1, at - SIDE, at - SIDE, at - 1, at - SIDE - 1});
        }
    for (int round = rounds(argc, argv); round > 0; round--) work(vertices, indices);
}
