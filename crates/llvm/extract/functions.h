// What LLVM says of the functions in a MIR file, for the test that holds ralab's rules against it.
#pragma once

#include "probe.h"
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/Support/SourceMgr.h"

// For each function, its reserved and its callee-saved registers.
inline json::Object describeFunctions(StringRef path) {
  LLVMContext context;
  SMDiagnostic diagnostic;
  std::unique_ptr<MIRParser> parser = createMIRParserFromFile(path, diagnostic, context);
  std::unique_ptr<Module> module = parser ? parser->parseIRModule() : nullptr;
  std::string error = "cannot read " + path.str();
  const Target *target =
      module ? TargetRegistry::lookupTarget(module->getTargetTriple(), error) : nullptr;
  if (!target)
    report_fatal_error(Twine(error), /*gen_crash_diag=*/false);
  TargetOptions options;
  if (auto *abi = dyn_cast_or_null<MDString>(module->getModuleFlag("target-abi")))
    options.MCOptions.ABIName = abi->getString();
  std::unique_ptr<TargetMachine> machine(
      target->createTargetMachine(module->getTargetTriple(), "", "", options, Reloc::PIC_));
  MachineModuleInfo info(machine.get());
  if (parser->parseMachineFunctions(*module, info))
    report_fatal_error("cannot read the machine functions", /*gen_crash_diag=*/false);

  json::Object all;
  for (const Function &source : *module) {
    const MachineFunction *function = info.getMachineFunction(source);
    if (!function)
      continue;
    const TargetRegisterInfo &registers = *function->getSubtarget().getRegisterInfo();
    json::Array reserved, calleeSaved;
    for (unsigned reg : function->getRegInfo().getReservedRegs().set_bits())
      reserved.push_back(StringRef(registers.getName(reg)).lower());
    for (const MCPhysReg *reg = function->getRegInfo().getCalleeSavedRegs(); *reg; reg++)
      calleeSaved.push_back(StringRef(registers.getName(*reg)).lower());
    all[source.getName().str()] =
        json::Object{{"reserved", std::move(reserved)}, {"callee_saved", std::move(calleeSaved)}};
  }
  return all;
}
