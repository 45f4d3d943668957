//! The code as rows of one height, so that anything can be drawn beside it.

use ralab_live::{Frequencies, Slot, SlotIndex, SlotIndexes};
use ralab_mir::{Function, Inst};

use super::Reasons;

/// The height of a row in pixels.
pub(super) const ROW: u32 = 18;

pub(super) struct Listing {
    pub blocks: Vec<BlockRows>,
    /// The position of each row that has one, rising, with the row's top.
    tops: Vec<(SlotIndex, u32)>,
    pub height: u32,
}

pub(super) struct BlockRows {
    pub number: u32,
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    /// The slot index; empty for a reason.
    pub slot: String,
    pub text: String,
    /// Its class in the style sheet.
    pub kind: &'static str,
}

impl Listing {
    pub fn new(
        function: &Function,
        slots: &SlotIndexes,
        frequencies: &Frequencies,
        reasons: &Reasons<'_>,
    ) -> Listing {
        let mut listing = Listing { blocks: Vec::new(), tops: Vec::new(), height: 0 };
        for &block in &function.layout {
            let (data, mut rows) = (&function[block], Vec::new());
            let next: String = data
                .successors
                .iter()
                .map(|it| format!(" bb.{}", function[it.to].number))
                .collect();
            let to = if next.is_empty() { "" } else { ", to" };
            let header =
                format!("bb.{}: frequency {:.3}{to}{next}", data.number, frequencies.block(block));
            rows.push(listing.row(Some(slots.block(block).start), header, "block"));
            for &inst in &data.insts {
                let slot = (!function[inst].bundled).then(|| slots.inst(inst));
                rows.push(listing.row(
                    slot,
                    function.display_inst(inst).to_string(),
                    kind_of(function, inst),
                ));
                for reason in reasons.get(&inst).into_iter().flatten() {
                    rows.push(listing.row(None, reason.replace('\n', " "), "reason"));
                }
            }
            listing.blocks.push(BlockRows { number: data.number, rows });
        }
        listing.tops.push((slots.end(), listing.height));
        listing
    }

    fn row(&mut self, slot: Option<SlotIndex>, text: String, kind: &'static str) -> Row {
        self.tops.extend(slot.map(|slot| (slot, self.height)));
        self.height += ROW;
        Row { slot: slot.map(|slot| slot.to_string()).unwrap_or_default(), text, kind }
    }

    /// The height at which a position is drawn: each slot has its place within the row.
    pub fn y(&self, index: SlotIndex) -> u32 {
        let row = self.tops.partition_point(|&(slot, _)| slot <= index).saturating_sub(1);
        let within = match index.slot() {
            Slot::Block => 0,
            Slot::EarlyClobber => ROW / 4,
            Slot::Register => ROW / 2,
            Slot::Dead => ROW - 3,
        };
        self.tops[row].1 + within
    }

    /// The position of each row that has one, with its top.
    pub fn positions(&self) -> &[(SlotIndex, u32)] {
        &self.tops
    }
}

fn kind_of(function: &Function, inst: Inst) -> &'static str {
    match function[inst].slot_access {
        Some(access) if access.loads => "reload",
        Some(_) => "spill",
        None if function[inst].as_copy().is_some() => "copy",
        None => "",
    }
}
