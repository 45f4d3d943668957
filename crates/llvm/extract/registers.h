// LLVM's registers, rebuilt from parts and lanes so that every bit has a unit.
//
// A register is a leaf, a tuple of smaller registers, or one smaller register with lanes added on
// top. LLVM's artificial registers, which stand for some of those lanes, are left out.
#pragma once

#include "probe.h"

class RegisterFile {
public:
  struct Entry {
    size_t position = 0;
    unsigned bits = 0;
    bool isTuple = false, zeroed = false;
    std::vector<MCRegister> subregisters, leaves, parts;
    std::vector<unsigned> ownLanes, units;
    // The lanes of each subregister index.
    std::map<unsigned, uint64_t> layout;
  };

  RegisterFile(const Recipe &recipe, const Probe &probe)
      : recipe(recipe), probe(probe), info(*probe.registers), entries(info.getNumRegs()),
        classBits(info.getNumRegs()), allocatable(info.getNumRegs()) {
    for (const TargetRegisterClass *regClass : info.regclasses())
      for (MCRegister reg : *regClass) {
        classBits[reg] = std::max<unsigned>(classBits[reg], info.getRegSizeInBits(*regClass));
        if (regClass->isAllocatable())
          for (MCRegister part : info.subregs_inclusive(reg))
            allocatable.set(part);
      }
    for (unsigned reg = 1; reg < info.getNumRegs(); reg++)
      if (isReal(reg)) {
        order.push_back(reg);
        copy_if(info.subregs(reg), std::back_inserter(entries[reg].subregisters),
                [&](MCRegister part) { return isReal(part); });
      }
    stable_sort(order, [&](MCRegister a, MCRegister b) { return depth(a) < depth(b); });
    for (auto [position, reg] : enumerate(order)) {
      entries[reg].position = position;
      build(reg);
    }
  }

  const Entry &operator[](MCRegister reg) const { return entries[reg]; }
  bool isReal(MCRegister reg) const { return !info.isArtificial(reg); }

  // A register list, with runs of equal step written as ranges.
  template <typename Range> std::string list(const Range &registers) const {
    std::vector<long> at;
    for (MCRegister reg : registers)
      if (isReal(reg))
        at.push_back(entries[reg].position);
    std::string text;
    for (size_t first = 0, last; first < at.size(); first = last + 1) {
      long step = first + 1 < at.size() ? at[first + 1] - at[first] : 0;
      for (last = first; step > 0 && last + 1 < at.size() && at[last + 1] - at[last] == step;)
        last++;
      addWord(text, last == first ? formatv("#{0}", at[first]).str()
                                  : formatv("#{0}..#{1}/{2}", at[first], at[last], step).str());
    }
    return text;
  }

  template <typename Test> std::string listWhere(Test test) const {
    return list(make_filter_range(order, test));
  }

  json::Array describe() const {
    json::Array all;
    for (size_t first = 0, end; first < order.size(); first = end) {
      const Entry &model = entries[order[first]];
      std::string names;
      std::vector<MCRegister> parts;
      for (end = first; end < order.size() && alike(order[first], order[end]); end++) {
        addWord(names, probe.name(order[end]));
        append_range(parts, entries[order[end]].parts);
      }
      all.push_back(json::Object{{"names", names},
                                 {"parts", list(parts)},
                                 {"lanes", model.ownLanes},
                                 {"zeroed", model.zeroed}});
    }
    return all;
  }

  // Each of LLVM's units as a lane of the smallest register that has it.
  json::Array llvmUnits() const {
    std::map<MCRegUnit, MCRegister> smallest;
    for (MCRegister reg : order)
      for (MCRegUnit unit : info.regunits(reg))
        smallest.try_emplace(unit, reg);
    json::Array all;
    for (auto [unit, reg] : smallest) {
      std::string name;
      raw_string_ostream(name) << printRegUnit(unit, &info);
      const Entry &entry = entries[reg];
      size_t lane = entry.ownLanes.empty() ? 0 : entry.units.size() - entry.ownLanes.size();
      all.push_back(json::Array{name, probe.name(reg), lane});
    }
    return all;
  }

private:
  const Recipe &recipe;
  const Probe &probe;
  const TargetRegisterInfo &info;
  std::vector<Entry> entries;
  std::vector<unsigned> classBits;
  BitVector allocatable;
  // Parts come before the registers that are made of them.
  std::vector<MCRegister> order;
  unsigned unitCount = 0;

  size_t depth(MCRegister reg) const { return entries[reg].subregisters.size(); }

  bool alike(MCRegister a, MCRegister b) const {
    const Entry &x = entries[a], &y = entries[b];
    return depth(a) == depth(b) && x.parts.size() == y.parts.size() && x.ownLanes == y.ownLanes &&
           x.zeroed == y.zeroed;
  }

  unsigned width(MCRegister reg) const {
    if (classBits[reg])
      return classBits[reg];
    for (MCRegister whole : info.superregs(reg))
      if (unsigned bits = info.getSubRegIdxSize(info.getSubRegIndex(whole, reg)); bits <= 1024)
        return bits;
    return 32;
  }

  void build(MCRegister reg) {
    Entry &entry = entries[reg];
    findLeaves(reg);
    entry.parts = cover(reg);
    unsigned covered = 0;
    for (MCRegister part : entry.parts)
      covered += entries[part].bits;
    MCRegister inner;
    for (MCRegister part : entry.subregisters)
      if (entries[part].leaves == entry.leaves && (!inner || depth(part) > depth(inner)))
        inner = part;
    entry.isTuple = !entry.parts.empty() && (!inner || covered >= width(reg));
    if (!entry.isTuple)
      entry.parts.assign(inner ? 1 : 0, inner);
    for (MCRegister part : entry.parts) {
      entry.bits += entries[part].bits;
      append_range(entry.units, entries[part].units);
    }
    if (!entry.isTuple)
      addLanes(reg);
    findLayout(reg);
  }

  // A number that rises with the position of an index's bits.
  unsigned place(unsigned index) const {
    if (recipe.hasOffsets)
      return info.getSubRegIdxOffset(index);
    // The element's number: 2 in `dsub2_then_bsub`. The first element is named without `then`.
    StringRef name = info.getSubRegIndexName(index);
    auto [outer, inner] = name.split("_then_");
    if (outer.starts_with("subo"))
      return 1; // The odd half of a pair.
    return inner.empty() ? 0 : outer.back() - '0';
  }

  void findLeaves(MCRegister reg) {
    std::map<uint64_t, MCRegister> leaves;
    for (MCSubRegIndexIterator part(reg, &info); part.isValid(); ++part)
      if (isReal(part.getSubReg()) && depth(part.getSubReg()) == 0) {
        unsigned index = part.getSubRegIndex();
        leaves[uint64_t(place(index)) << 32 | index] = part.getSubReg();
      }
    append_range(entries[reg].leaves, make_second_range(leaves));
    if (leaves.empty())
      entries[reg].leaves = {reg};
  }

  // The largest subregisters that, side by side, have the register's leaves. Empty for one leaf.
  std::vector<MCRegister> cover(MCRegister reg) const {
    std::vector<MCRegister> parts;
    ArrayRef<MCRegister> all = entries[reg].leaves;
    for (ArrayRef<MCRegister> rest = all; all.size() > 1 && !rest.empty();) {
      MCRegister best = rest.front();
      for (MCRegister part : entries[reg].subregisters) {
        ArrayRef<MCRegister> leaves = entries[part].leaves;
        bool fits = leaves.size() < all.size() && rest.take_front(leaves.size()) == leaves;
        if (fits && isWhole(part, reg) && entries[part].units.size() > entries[best].units.size())
          best = part;
      }
      parts.push_back(best);
      rest = rest.drop_front(entries[best].leaves.size());
    }
    return parts;
  }

  // Whether `part` has all that `reg` has of its leaves: a pair of Q registers, not of their Ds.
  bool isWhole(MCRegister part, MCRegister reg) const {
    return !entries[part].isTuple || none_of(entries[reg].subregisters, [&](MCRegister other) {
      const Entry &element = entries[other];
      return element.leaves.size() == 1 && is_contained(entries[part].leaves, element.leaves[0]) &&
             !is_contained(entries[part].units, element.units.back());
    });
  }

  void addLanes(MCRegister reg) {
    Entry &entry = entries[reg];
    entry.zeroed = recipe.zeroingWidth && entry.bits >= recipe.zeroingWidth;
    // A scalable register may be no wider than its part. The rest gets a lane of no fixed width.
    unsigned end = std::max(width(reg), entry.bits);
    auto addLaneUpTo = [&](unsigned bit) {
      entry.ownLanes.push_back(bit - entry.bits);
      entry.units.push_back(unitCount++);
      entry.bits = bit;
    };
    for (unsigned cut : recipe.cuts)
      if (allocatable[reg] && cut > entry.bits && cut < end)
        addLaneUpTo(cut);
    addLaneUpTo(end);
  }

  void findLayout(MCRegister reg) {
    Entry &entry = entries[reg];
    for (MCSubRegIndexIterator part(reg, &info); part.isValid(); ++part) {
      if (!isReal(part.getSubReg()))
        continue;
      uint64_t lanes = 0;
      auto next = entry.units.begin();
      for (unsigned unit : entries[part.getSubReg()].units) {
        next = std::find(next, entry.units.end(), unit);
        if (next == entry.units.end())
          break;
        lanes |= uint64_t(1) << (next - entry.units.begin());
      }
      if (next != entry.units.end())
        entry.layout[part.getSubRegIndex()] = lanes;
      else if (allocatable[reg])
        report_fatal_error(Twine(probe.name(part.getSubReg())) + " is out of order in " +
                           probe.name(reg));
    }
  }
};
