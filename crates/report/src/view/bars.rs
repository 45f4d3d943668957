//! Live ranges as bars beside a listing, and pressure as an outline.
//!
//! A register has a column for each group of its lanes that live and die together, side by side.
//! Virtual registers whose rows do not overlap share columns, first fit, so that the width follows
//! the pressure and not the number of registers.

use std::fmt::Write;

use ralab_live::{Cfg, FixedIntervals, LiveIntervals, Precision, Pressure, Segment, SlotIndexes};
use ralab_mir::{EntityRef, Function, VReg};
use ralab_target::Lanes;

use super::listing::Listing;

/// The width of a column, and the most that the bars may take before they are squeezed.
const COLUMN: usize = 7;
const WIDEST: usize = 260;
const PRESSURE_WIDTH: u32 = 40;
const COLOURS: usize = 6;

pub(super) struct Bars {
    pub bars: Vec<Bar>,
    /// The width that they are drawn in, and the width that they are shown at.
    pub width: usize,
    pub shown_width: usize,
    pub pressures: Vec<Outline>,
}

/// Where some lanes of a register are live.
pub(super) struct Bar {
    /// The register as the code spells it.
    pub register: String,
    pub title: String,
    pub path: String,
    /// From 0 below [`COLOURS`] for a virtual register; that number for a physical one.
    pub colour: usize,
}

pub(super) struct Outline {
    pub bank: String,
    pub peak: u32,
    pub path: String,
}

impl Bars {
    pub fn new(function: &Function, cfg: &Cfg, slots: &SlotIndexes, listing: &Listing) -> Bars {
        let intervals = LiveIntervals::compute(function, cfg, slots, Precision::lanes(true));
        let fixed = FixedIntervals::compute(function, slots);
        let mut bars = physical_bars(function, &fixed, listing);
        let mut columns = Columns { first: bars.len(), free_from: Vec::new() };
        let extent = |vreg: VReg| {
            let segments = intervals.segments(vreg, function.all_lanes(vreg.into()));
            Some((listing.y(segments.first()?.start), listing.y(segments.last()?.end), vreg))
        };
        let mut live: Vec<_> = function.vregs.keys().filter_map(extent).collect();
        live.sort();
        for (top, bottom, vreg) in live {
            let subranges = intervals.subranges(vreg);
            let first = columns.take(subranges.len(), top, bottom);
            let register = function.display_reg(vreg).to_string();
            bars.extend((first..).zip(subranges).map(|(column, subrange)| Bar {
                title: format!("{register}{}", lanes_name(function, vreg, subrange.lanes)),
                register: register.clone(),
                path: path(column, subrange.segments, listing),
                colour: vreg.index() % COLOURS,
            }));
        }
        let width = COLUMN * (columns.first + columns.free_from.len()).max(1);
        let pressure = Pressure::compute(function, slots, &intervals, Some(&fixed));
        Bars {
            bars,
            width,
            shown_width: width.min(WIDEST),
            pressures: outlines(function, &pressure, listing),
        }
    }
}

/// The columns of the virtual registers.
struct Columns {
    first: usize,
    free_from: Vec<u32>,
}

impl Columns {
    /// The first of `count` adjacent columns that are free from `top` on.
    fn take(&mut self, count: usize, top: u32, bottom: u32) -> usize {
        let fits =
            |&start: &usize| self.free_from[start..].iter().take(count).all(|&free| free <= top);
        let start = (0..self.free_from.len()).find(fits).unwrap_or(self.free_from.len());
        self.free_from.resize(self.free_from.len().max(start + count), 0);
        self.free_from[start..][..count].fill(bottom + 1);
        self.first + start
    }
}

/// A bar for each register of each bank that is live anywhere.
fn physical_bars(function: &Function, fixed: &FixedIntervals, listing: &Listing) -> Vec<Bar> {
    let target = function.target();
    let registers = target.banks().flat_map(|(_, bank)| &target.class(bank.class).registers);
    let mut bars = Vec::new();
    for &register in registers {
        let cells = target.cells(register);
        let segments =
            ralab_live::union(cells.iter().flat_map(|&cell| fixed.segments(cell)).copied());
        if !segments.is_empty() {
            let segments = if let [only] = cells { fixed.segments(*only) } else { &segments };
            let name = function.display_reg(register).to_string();
            let path = path(bars.len(), segments, listing);
            bars.push(Bar { register: name.clone(), title: name, path, colour: COLOURS });
        }
    }
    bars
}

/// A gap of a pixel shows where one value ends and the next begins.
fn path(column: usize, segments: &[Segment], listing: &Listing) -> String {
    let mut path = String::new();
    for segment in segments {
        let (top, bottom) = (listing.y(segment.start), listing.y(segment.end));
        let _ = write!(
            path,
            "M{} {}V{}",
            column * COLUMN + COLUMN / 2,
            top + 1,
            bottom.max(top + 3) - 1
        );
    }
    path
}

fn lanes_name(function: &Function, vreg: VReg, lanes: Lanes) -> String {
    let (target, class) = (function.target(), function[vreg].class);
    let part = match target.subreg_of(class, lanes) {
        Some(index) if index.is_whole() => String::new(),
        Some(index) => format!(".{}", target.subreg_name(index)),
        None => format!(", lanes {:?}", lanes.iter().collect::<Vec<_>>()),
    };
    format!("{part} ({})", target.class_name(class))
}

fn outlines(function: &Function, pressure: &Pressure<'_>, listing: &Listing) -> Vec<Outline> {
    let mut outlines = Vec::new();
    for (bank, data) in function.target().banks().filter(|it| pressure.peak(it.0) > 0) {
        let (peak, mut path, mut last) = (pressure.peak(bank), "M0 0".to_owned(), 0);
        for &(slot, top) in listing.positions() {
            let count = pressure.at(bank, slot.early()).max(pressure.at(bank, slot.register()));
            let width = count * PRESSURE_WIDTH / peak;
            if std::mem::replace(&mut last, width) != width {
                let _ = write!(path, "V{top}H{width}");
            }
        }
        let _ = write!(path, "V{}H0", listing.height);
        outlines.push(Outline { bank: data.name.clone(), peak, path });
    }
    outlines
}
