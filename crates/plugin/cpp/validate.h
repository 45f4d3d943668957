// `--validate`: LLVM does all the work, and the server is shown each function between its passes.
// ../src/validation/ is the other end.

#pragma once

#include "order.h"
#include "session.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManager.h"

namespace ralab {

/// Stands between LLVM's pipeline and its pass manager, and so sees each pass that is added.
/// `insertPass` would not do: it can follow only a pass that we know of, and the ones most worth
/// checking are those of a patch or of another plug-in.
class Validator : public legacy::PassManagerBase {
public:
  Validator(Session &Server, const TargetMachine &TM, legacy::PassManagerBase &Passes);

  void add(Pass *P) override;

  /// Sends a function as it is after a step, or before one if `Step` is zero.
  void show(MachineFunction &MF, unsigned Step, AAResults *AA, const LiveIntervals *LIS) {
    if (Step == 0) {
      Numbers = Numbering();
      Order = AccessOrder();
      Last.clear();
    }
    Writer Out = Server.request(Request::Snapshot);
    Out.number(Step);
    size_t Start = Out.Data.size();
    // A pass that drops a live lane from the intervals is wrong, even if the code still looks
    // right.
    Describer(MF, Out, Numbers, Server.Facts, Purpose::Validate)
        .function(LIS ? UndefinedLanes(MF, *LIS) : UndefinedLanes());
    // Most passes leave most functions alone, and the snapshot then ends here.
    if (StringRef(Out.Data).drop_front(Start) == Last) {
      Out.Data.resize(Start);
    } else {
      Last.assign(Out.Data, Start);
      Order.writeDisjoint(Out, Numbers, AA);
    }
    Server.tell(Out);
  }

  /// Keeps the module as the code generator gets it. Its passes go on to change the IR, and the
  /// order of uses can decide what they make of it.
  void keep(const Module &M) {
    raw_string_ostream Stream(Bitcode);
    WriteBitcodeToFile(M, Stream, /*ShouldPreserveUseListOrder=*/true);
    Writer Out = Server.request(Request::Module);
    Out.text(M.getSourceFileName());
    Server.tell(Out);
  }

  /// Waits for the server to catch up, and gives the number of functions that came out wrong.
  unsigned conclude() {
    std::optional<Reader> In = Server.ask(Server.request(Request::Conclude));
    unsigned Wrong = In ? In->number() : 0;
    if (Wrong) {
      Writer Out = Server.request(Request::Reproduce);
      Out.text(Bitcode);
      Out.number(LLCFlags.size());
      for (const std::string &Flag : LLCFlags)
        Out.text(Flag);
      Server.ask(Out);
    }
    return Wrong;
  }

private:
  Session &Server;
  legacy::PassManagerBase &Passes;
  /// What llc must be told to make the target machine of this compilation.
  std::vector<std::string> LLCFlags;
  std::string Bitcode;
  Numbering Numbers;
  AccessOrder Order;
  /// The last description that was sent.
  std::string Last;
};

class Snapshot : public MachineFunctionPass {
public:
  static inline char ID = 0;

  Snapshot(Validator &Owner, unsigned Step) : MachineFunctionPass(ID), Owner(Owner), Step(Step) {}

  StringRef getPassName() const override { return "ralab validation"; }

  /// It requires nothing, so that every other pass finds the analyses that it would without us.
  void getAnalysisUsage(AnalysisUsage &AU) const override {
    AU.addUsedIfAvailable<AAResultsWrapperPass>();
    AU.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(AU);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    // LLVM has reported that it ran out of registers, and what it holds now means nothing.
    if (MF.getProperties().hasProperty(MachineFunctionProperties::Property::FailedRegAlloc))
      return false;
    auto *Aliases = getAnalysisIfAvailable<AAResultsWrapperPass>();
    // These are not declared as used, since that would keep them alive for later passes.
    auto *Intervals = getAnalysisIfAvailable<LiveIntervalsWrapperPass>();
    Owner.show(MF, Step, Aliases ? &Aliases->getAAResults() : nullptr,
               Intervals ? &Intervals->getLIS() : nullptr);
    return false;
  }

private:
  Validator &Owner;
  unsigned Step;
};

class KeepModule : public ModulePass {
public:
  static inline char ID = 0;

  explicit KeepModule(Validator &Owner) : ModulePass(ID), Owner(Owner) {}

  StringRef getPassName() const override { return "ralab reproducer"; }

  void getAnalysisUsage(AnalysisUsage &AU) const override { AU.setPreservesAll(); }

  bool runOnModule(Module &M) override {
    Owner.keep(M);
    return false;
  }

private:
  Validator &Owner;
};

inline Validator::Validator(Session &Server, const TargetMachine &TM,
                            legacy::PassManagerBase &Passes)
    : Server(Server), Passes(Passes) {
  static const char *Relocations[] = {"static", "pic",  "dynamic-no-pic",
                                      "ropi",   "rwpi", "ropi-rwpi"};
  static const char *CodeModels[] = {"tiny", "small", "kernel", "medium", "large"};
  auto Add = [&](const char *Name, StringRef Value) {
    if (!Value.empty())
      LLCFlags.push_back((Name + Value).str());
  };
  Add("-O", std::to_string(unsigned(TM.getOptLevel())));
  Add("-mtriple=", TM.getTargetTriple().str());
  Add("-mcpu=", TM.getTargetCPU());
  Add("-mattr=", TM.getTargetFeatureString());
  Add("-relocation-model=", Relocations[TM.getRelocationModel()]);
  Add("-code-model=", CodeModels[TM.getCodeModel()]);
  Passes.add(new KeepModule(*this));
}

inline void Validator::add(Pass *P) {
  const PassInfo *Info = PassRegistry::getPassRegistry()->getPassInfo(P->getPassID());
  if (P->getAsImmutablePass() || (Info && Info->isAnalysis()))
    return Passes.add(P);
  Writer Out = Server.request(Request::Pass);
  Out.text(Info ? Info->getPassArgument() : "");
  Out.text(P->getPassName());
  Out.number(P->getPassKind() == PT_Function);
  std::optional<Reader> In = Server.ask(Out);
  if (In && In->number())
    Passes.add(new Snapshot(*this, 0));
  Passes.add(P);
  if (unsigned Step = In ? In->number() : 0)
    Passes.add(new Snapshot(*this, Step));
}

/// The pass manager that a pipeline adds its passes to. LLVM has no way to set it, but the
/// arguments of an explicit instantiation may name a private member.
legacy::PassManagerBase *&passManagerOf(TargetPassConfig &Config);

template <legacy::PassManagerBase *TargetPassConfig::*Member> struct PassManagerAccess {
  friend legacy::PassManagerBase *&passManagerOf(TargetPassConfig &Config) {
    return Config.*Member;
  }
};

template struct PassManagerAccess<&TargetPassConfig::PM>;

inline void validate(Session &Server, const TargetMachine &TM, TargetPassConfig &Config) {
  auto Owner = std::make_shared<Validator>(Server, TM, *passManagerOf(Config));
  passManagerOf(Config) = Owner.get();
  Server.Conclude = [Owner] { return Owner->conclude(); };
}

} // namespace ralab
