//! Reads classes, subregister indices and banks from a target's description.

use std::sync::{OnceLock, RwLock};

use cranelift_entity::{EntityRef, PrimaryMap};

use super::{BankData, ClassData, Classes, PartFacts};
use crate::description::{self, Description};
use crate::load::{Fault, Loaded, declare};
use crate::registers::Registers;
use crate::{Bank, Class, Lanes, Named, PReg, SubReg};

impl Classes {
    pub fn load(file: &Description, registers: &Registers) -> Loaded<Classes> {
        let mut this = Classes {
            table: Named::default(),
            subregs: Named::from_iter([("".into(), u64::MAX)]),
            layouts: vec![Vec::new()],
            banks: PrimaryMap::new(),
            home_classes: OnceLock::new(),
            matching_supers: RwLock::default(),
        };
        for (name, &mask) in &file.llvm.subreg_masks {
            declare(&mut this.subregs, name, mask)?;
        }
        for layout in file.layouts.values() {
            let mut entries = Vec::new();
            for (name, &lanes) in layout {
                let entry = this.subregs.entry(name.as_str().into());
                if lanes == 0 || entry.index() > u16::MAX.into() {
                    return Err(Fault::new(name, "has no lanes, or is one index too many"));
                }
                entries.push((SubReg::new(entry.index()), Lanes(lanes)));
                entry.or_insert(lanes);
            }
            entries.sort();
            this.layouts.push(entries);
        }
        for class in &file.classes {
            this.add(class, file, registers)?;
        }
        for (at, class) in file.classes.iter().enumerate() {
            if let Some(name) = &class.inflates_to {
                this.table[at].inflates_to = this.named(name)?;
            }
        }
        this.add_banks(&file.banks, registers)?;
        Ok(this)
    }

    fn add(
        &mut self,
        class: &description::Class,
        file: &Description,
        registers: &Registers,
    ) -> Loaded<()> {
        let members = registers.list(&class.registers)?;
        let layout = match &class.layout {
            Some(name) => {
                1 + file.layouts.get_index_of(name).ok_or_else(|| Fault::unknown("layout", name))?
            }
            None => 0,
        };
        let lane_bits = lane_bits(&members, class.bits, registers);
        let all = Lanes::first(lane_bits.len());
        let width = |reg: PReg| registers.unit_bits(registers.units_of(reg)[0]);
        if !class.fixed && members.iter().any(|&reg| width(reg) != lane_bits[0]) {
            return Err(Fault::new(&class.name, "has registers of different shapes"));
        }
        if self.layouts[layout].iter().any(|&(_, lanes)| !all.contains(lanes)) {
            return Err(Fault::new(&class.name, "has fewer lanes than its layout names"));
        }
        let moves = class.moves.unwrap_or(1);
        let data = ClassData {
            order: class.order.as_ref().map_or(Ok(members.clone()), |it| registers.list(it))?,
            registers: members,
            lane_bits,
            moves,
            parts: class.parts.unwrap_or(moves),
            allocatable: !class.fixed,
            inflates_to: Class::new(self.table.len()),
            bank: None,
            llvm_mask: file.llvm.class_masks.get(&class.name).copied(),
            layout,
            members: OnceLock::new(),
            subclasses: OnceLock::new(),
            elements: OnceLock::new(),
            part_facts: vec![PartFacts::default(); self.layouts[layout].len()],
        };
        declare(&mut self.table, &class.name, data).map(drop)
    }

    fn add_banks(&mut self, banks: &[description::Bank], registers: &Registers) -> Loaded<()> {
        let mut bank_of_cell = vec![None; registers.cell_count()];
        for bank in banks {
            let class = self.named(&bank.class)?;
            let granted_as = self.named(bank.granted_as.as_ref().unwrap_or(&bank.class))?;
            let (name, sets_occupancy) = (bank.name.clone(), bank.sets_occupancy);
            let id = self.banks.push(BankData { name, class, granted_as, sets_occupancy });
            for &reg in &self.table[class.index()].registers {
                for cell in registers.cells_of(reg) {
                    bank_of_cell[cell.index()].get_or_insert(id);
                }
            }
        }
        for class in self.table.values_mut() {
            let bank_of = |&reg: &PReg| bank_of_cell[registers.cells_of(reg)[0].index()];
            class.bank = class.order.iter().find_map(bank_of);
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn bank_named(&self, name: &str) -> Loaded<Bank> {
        let found = self.banks.iter().find(|(_, bank)| bank.name == name);
        found.map(|it| it.0).ok_or_else(|| Fault::unknown("bank", name))
    }

    pub fn named(&self, name: &str) -> Loaded<Class> {
        self.table.get_index_of(name).map(Class::new).ok_or_else(|| Fault::unknown("class", name))
    }
}

/// The lanes of a class: those of its narrowest register that fit in `bits`, and at least one.
fn lane_bits(members: &[PReg], bits: Option<u32>, registers: &Registers) -> Vec<u32> {
    let narrowest = members.iter().min_by_key(|&&reg| registers.units_of(reg).len());
    let Some(&first) = narrowest else { return vec![bits.unwrap_or(1)] };
    let mut lanes: Vec<_> =
        registers.units_of(first).iter().map(|&unit| registers.unit_bits(unit)).collect();
    let total = |lanes: &[u32]| lanes.iter().map(|&bits| u64::from(bits)).sum::<u64>();
    while lanes.len() > 1 && bits.is_some_and(|bits| total(&lanes) > bits.into()) {
        lanes.pop();
    }
    lanes
}
