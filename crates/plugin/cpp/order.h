// What the compiler knows of the loads and stores that a pass has put in another order.

#pragma once

#include "describe.h"
#include "disjoint.h"

namespace ralab {

/// Follows the order of a function's loads and stores from one pass to the next.
class AccessOrder {
public:
  /// Writes the pairs of instructions, by their numbers, that have changed places since the last
  /// call and are disjoint. An address may have been reused for another instruction, which can only
  /// add a true pair.
  void writeDisjoint(Bytes &Out, const Numbering &Numbers, AAResults *AA) {
    std::vector<std::pair<unsigned, unsigned>> Pairs;
    DenseMap<const MachineInstr *, unsigned> Now(Positions.size());
    // The accesses of this block so far: the old position and the new, sorted by the old.
    SmallVector<std::pair<unsigned, unsigned>, 32> Earlier;
    const MachineBasicBlock *Block = nullptr;
    for (auto [Position, MI] : enumerate(Numbers.Instructions)) {
      if (!MI || MI->memoperands_empty())
        continue;
      Now[MI] = Position;
      auto Old = Positions.find(MI);
      if (Old == Positions.end())
        continue;
      if (std::exchange(Block, MI->getParent()) != MI->getParent())
        Earlier.clear();
      auto *Place = Earlier.end();
      for (; Place != Earlier.begin() && Place[-1].first > Old->second; --Place) {
        const MachineInstr &Other = *Numbers.Instructions[Place[-1].second];
        if ((MI->mayStore() || Other.mayStore()) && areDisjoint(Other, *MI, AA))
          Pairs.emplace_back(Place[-1].second, Position);
      }
      Earlier.insert(Place, {Old->second, Position});
    }
    Positions = std::move(Now);
    Out.number(Pairs.size());
    for (auto [First, Second] : Pairs) {
      Out.number(First);
      Out.number(Second);
    }
  }

private:
  DenseMap<const MachineInstr *, unsigned> Positions;
};

} // namespace ralab
