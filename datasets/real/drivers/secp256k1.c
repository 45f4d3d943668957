// Signs and verifies with random keys, and sees that a changed message is rejected.
#include "common.h"
#include <secp256k1.h>
#include <secp256k1_preallocated.h>

// The package has put its version into every name.
#define EC(name) rustsecp256k1_v0_14_##name

void EC(default_illegal_callback_fn)(const char *message, void *data) { require(0, message); }
void EC(default_error_callback_fn)(const char *message, void *data) { require(0, message); }

int main(int argc, char **argv) {
    void *memory = malloc(EC(context_preallocated_size)(SECP256K1_CONTEXT_NONE));
    EC(context) *context = EC(context_preallocated_create)(memory, SECP256K1_CONTEXT_NONE);
    for (int round = rounds(argc, argv); round > 0; round--) {
        unsigned char signatures[100][64];
        for (int i = 0; i < 100; i++) {
            unsigned char secret[32], message[32];
            for (int at = 0; at < 32; at++) {
                secret[at] = (unsigned char)next_random();
                message[at] = (unsigned char)next_random();
            }
            EC(pubkey) key;
            EC(ecdsa_signature) signature;
            require(EC(ec_pubkey_create)(context, &key, secret), "key");
            require(EC(ecdsa_sign)(context, &signature, message, secret, NULL, NULL), "sign");
            require(EC(ecdsa_verify)(context, &signature, message, &key), "verify");
            message[i % 32] ^= 1;
            require(!EC(ecdsa_verify)(context, &signature, message, &key), "reject");
            EC(ecdsa_signature_serialize_compact)(context, signatures[i], &signature);
        }
        printf("signatures %08x\n", digest(signatures, sizeof signatures));
    }
}
