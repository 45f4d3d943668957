// The targets, and for each the facts that come from reading LLVM's source.
#pragma once

#include "modifiers.h"

inline json::Object bank(std::string name, std::string regClass) {
  return json::Object{{"name", name}, {"class", regClass}};
}

// Features such as `reserve-x18`, each with the register that it takes away, beside some others.
inline json::Object reservingFeatures(std::string prefix, unsigned first, unsigned last, json::Object features) {
  for (unsigned number = first; number <= last; number++)
    features["reserve-" + prefix + std::to_string(number)] = prefix + std::to_string(number);
  return features;
}

inline json::Object fold(std::string opcode, int operand, std::string becomes, int bytes, json::Array given = {}) {
  return json::Object{{"opcode", opcode}, {"operands", json::Array{operand}}, {"becomes", becomes},
                      {"bytes", bytes},   {"given", std::move(given)}};
}

// The vector loads and stores that only move bits, each as a fold of its register form.
inline json::Array x86VectorMoves() {
  json::Array folds;
  const std::string address = " slot 1 $noreg 0 $noreg";
  auto add = [&](std::string stem, int bytes) {
    folds.push_back(fold(stem + "rr", 1, stem + "rm @0" + address, bytes));
    folds.push_back(fold(stem + "rr", 0, stem + "mr" + address + " @1", bytes));
  };
  for (std::string kind : {"APS", "APD", "UPS", "UPD", "DQA", "DQU"}) {
    add("MOV" + kind, 16);
    add("VMOV" + kind, 16);
    add("VMOV" + kind + "Y", 32);
  }
  for (std::string kind : {"APS", "APD", "UPS", "UPD", "DQA32", "DQA64", "DQU32", "DQU64"}) {
    add("VMOV" + kind + "Z128", 16);
    add("VMOV" + kind + "Z256", 32);
    add("VMOV" + kind + "Z", 64);
  }
  return folds;
}

// A reload that is extended at once becomes a narrow load.
inline json::Array riscvExtendingLoads() {
  auto immediate = [](int value) {
    json::Array given;
    given.push_back(json::Array{2, value});
    return given;
  };
  return json::Array{fold("ADDIW", 1, "LW @0 slot 0", 8, immediate(0)),
                     fold("ANDI", 1, "LBU @0 slot 0", 8, immediate(255)),
                     fold("SEXT_B", 1, "LB @0 slot 0", 8), fold("SEXT_H", 1, "LH @0 slot 0", 8),
                     fold("ZEXT_H_RV64", 1, "LHU @0 slot 0", 8)};
}

inline std::vector<Recipe> recipes() {
  using namespace CallingConv;
  const std::map<std::string, ID> shaders = {
      {"ccc", C},               {"amdgpu_kernel", AMDGPU_KERNEL}, {"spir_kernel", SPIR_KERNEL},
      {"amdgpu_cs", AMDGPU_CS}, {"amdgpu_es", AMDGPU_ES},         {"amdgpu_gs", AMDGPU_GS},
      {"amdgpu_hs", AMDGPU_HS}, {"amdgpu_ls", AMDGPU_LS},         {"amdgpu_ps", AMDGPU_PS},
      {"amdgpu_vs", AMDGPU_VS}, {"amdgpu_gfx", AMDGPU_Gfx}};
  return {
      {.name = "x86-64",
       .triple = "x86_64-unknown-linux-gnu",
       .cpu = "x86-64",
       .variants = {{"avx512", "avx512vl", "+avx512f,+avx512vl,+avx512bw,+avx512dq"},
                    {"avx512f", "avx512f", "+avx512f"},
                    {"avx", "avx", "+avx"},
                    {"sse2", "", ""}},
       .cuts = {8, 16, 32, 64, 128, 256, 512},
       .zeroingWidth = 32,
       .folds = true,
       .jump = "JMP_1 block",
       .constant = "rip",
       .banks = {bank("gpr", "gr64"), bank("vector", "vr128x"), bank("mask", "vk16")},
       .frame = json::Object{{"frame_pointer", "rbp"}, {"base_pointer", "rbx"}},
       .quietForms = json::Object{{"MOV32r0", "MOV32ri @0 0"}, {"MOV32r1", "MOV32ri @0 1"},
                                  {"MOV32r_1", "MOV32ri @0 -1"}},
       .conventions = {{"ccc", C}, {"coldcc", Cold}, {"ghccc", GHC}, {"preserve_allcc", PreserveAll},
                       {"preserve_mostcc", PreserveMost}, {"preserve_nonecc", PreserveNone},
                       {"swifttailcc", SwiftTail}, {"win64cc", Win64}, {"x86_regcallcc", X86_RegCall}},
       .meanings = {{"^MOV(8|16|32|64)r(r|r_NOREX|r_REV|i|i32|i64)$", "@0 = @1"},
                    {"^V?MOV(64toSD|SDto64|DI2SS|SS2DI)Z?rr$", "@0 = @1"},
                    {"^V?MOV([AU]P[SD]|DQ[AU][0-9]*)(Y|Z|Z128|Z256)?rr(_REV)?$", "@0 = @1"},
                    {"^MOV32r0$", "@0 = 0"},
                    {"^MOV32r1$", "@0 = 1"},
                    {"^MOV32r_1$", "@0 = -1"}},
       .foreignFolds = x86VectorMoves()},
      {.name = "aarch64",
       .triple = "aarch64-unknown-linux-gnu",
       .cpu = "generic",
       .variants = {{"base", "", "+neon,+sve"}},
       .cuts = {8, 16, 32, 64, 128},
       .zeroingWidth = 8,
       .hasOffsets = false,
       .jump = "B block",
       .banks = {bank("gpr", "gpr64"), bank("vector", "fpr128"), bank("predicate", "ppr")},
       .frame = json::Object{{"frame_pointer", "fp"}, {"base_pointer", "x19"}, {"large_call_frame", 256},
                 {"large_locals", 256}, {"reserving_features", reservingFeatures("x", 1, 28, json::Object{{"reserve-lr-for-ra", "lr"}})},
                 {"reserving_attributes", json::Object{{"speculative_load_hardening", "x16"}}},
                 {"base_if_moving", json::Array{"sve", "sme"}}},
       .conventions = {{"ccc", C}, {"aarch64_vector_pcs", AArch64_VectorCall}, {"ghccc", GHC},
                       {"aarch64_sve_vector_pcs", AArch64_SVE_VectorCall}, {"preserve_allcc", PreserveAll},
                       {"preserve_mostcc", PreserveMost}, {"preserve_nonecc", PreserveNone}}},
      {.name = "riscv64",
       .triple = "riscv64-unknown-linux-gnu",
       .cpu = "generic-rv64",
       .abi = "lp64d",
       .variants = {{"base", "", "+m,+a,+f,+d,+c,+v"}},
       .cuts = {16, 32, 64},
       .zeroingWidth = 16,
       .jump = "PseudoBR block",
       .banks = {bank("gpr", "gpr"), bank("float", "fpr64"), bank("vector", "vr")},
       .frame = json::Object{{"frame_pointer", "x8"}, {"base_pointer", "x9"},
                 {"reserving_features", reservingFeatures("x", 1, 31, json::Object{{"e", "x16..x31"}})},
                 {"base_if_realigned", json::Array{"v", "zve32x"}}},
       .conventions = {{"ccc", C}, {"ghccc", GHC}, {"riscv_vector_cc", RISCV_VectorCall}},
       .uncommutedOpcodes = "^Pseudo(V|CC)",
       .foreignFolds = riscvExtendingLoads()},
      {.name = "armv7",
       .triple = "armv7-unknown-linux-gnueabihf",
       .cpu = "cortex-a9",
       .variants = {{"neon", "", "+neon"}},
       .cuts = {32},
       .jump = "B block",
       .banks = {bank("gpr", "gpr"), bank("vector", "dpr")},
       .frame = json::Object{{"frame_pointer", "r11"}, {"base_pointer", "r6"},
                 {"reserving_features", reservingFeatures("r", 9, 9, json::Object{{"-d32", "d16..d31"}})},
                 {"foreign_features", json::Array{"thumb-mode"}}},
       .conventions = {{"ccc", C}, {"ghccc", GHC}},
       .uncommutedOpcodes = "MOVCC"},
      {.name = "r600",
       .triple = "r600--",
       .cpu = "redwood",
       .variants = {{"base", "", ""}},
       .cuts = {32, 64, 96},
       .isGpu = true,
       .spills = Recipe::Imaginary,
       .jump = "JUMP block",
       .constant = "zero half one one_int neg_half neg_one alu_literal_x alu_const pred_sel_off",
       .banks = {json::Object{{"name", "gpr"}, {"class", "r600_treg32"}, {"granted_as", "r600_reg128"}}},
       .probeConvention = AMDGPU_KERNEL,
       .modifiedOpcodes = "^(MOV|ADD|MUL|MUL_IEEE|(MAX|MIN)(_DX10)?|SETE|SGT|SGE|SNE|SET(E|GT|GE|NE)_DX10|"
                          "FRACT|TRUNC|CEIL|FLOOR|RNDNE|(MULADD|MULADD_IEEE|FMA|CNDE|CNDGT|CNDGE|SIN|COS|"
                          "(RECIP|RECIPSQRT|LOG|EXP)_(IEEE|CLAMPED)|FLT_TO_U?INT)_(eg|cm|r600|r700))$",
       .modifiers = r600Modifiers,
       .moves = {{"MOV to 1 0 0 0 from _ 0 _ -1 _ $pred_sel_off _ _", ""}}},
      {.name = "amdgcn",
       .triple = "amdgcn-amd-amdhsa",
       .cpu = "gfx900",
       .variants = {{"base", "", ""}},
       .cuts = {16, 32, 48},
       .isGpu = true,
       .jump = "S_BRANCH block",
       .ambient = "exec exec_lo mode",
       .banks = {bank("vgpr", "vgpr_32"), bank("sgpr", "sgpr_32"), bank("agpr", "agpr_32")},
       .frame = json::Object{{"reserving_keys", json::Array{"scratchRSrcReg", "frameOffsetReg", "stackPtrOffsetReg", "sgprForEXECCopy",
                                     "vgprForAGPRCopy", "longBranchReservedReg"}}},
       .conventions = shaders,
       .probeConvention = AMDGPU_KERNEL,
       .omittedOpcodes = "_(gfx[0-9]+[a-z]?|vi|si|ci)($|_)",
       .modifiedOpcodes = "^V_.*_F(32|64)(_pseudo)?_e64$",
       .modifiers = amdgcnModifiers,
       .moves = {{"V_XOR_B32_e32 to -2147483648 from", "float neg"},
                 {"V_AND_B32_e32 to 2147483647 from", "float abs"},
                 {"V_OR_B32_e32 to -2147483648 from", "float abs neg"}}},
      {.name = "nvptx",
       .triple = "nvptx64-nvidia-cuda",
       .cpu = "sm_70",
       .variants = {{"base", "", ""}},
       .spills = Recipe::None,
       .jump = "GOTO block",
       .banks = {bank("predicate", "b1"), bank("b16", "b16"), bank("b32", "b32"), bank("b64", "b64")}},
  };
}
