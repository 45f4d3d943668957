//! The ways to be rid of a copy other than joining its ends, and the tidying that goes with them.

/// A step that a coalescer may take beside joining. Each coalescer has its own choice of them, so
/// [`Options::switch`](crate::Options::switch) can overrule it, and two coalescers can then be
/// compared by their joins alone. They are listed in the order in which they act.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Optimisation {
    /// See [`Coalescer::commutes`](crate::Coalescer::commutes).
    Commute,
    /// See [`Joiner::narrow`](crate::Joiner::narrow). Switched on, it is done to every copy before
    /// the coalescer runs.
    Narrow,
    /// See [`Joiner::rematerialise`](crate::Joiner::rematerialise). Switched on, it is done to each
    /// copy of a cheap constant that the coalescer leaves.
    Rematerialise,
    /// See [`Joiner::copy_back`](crate::Joiner::copy_back). Switched on, it is tried on each copy
    /// that the coalescer leaves.
    CopyBack,
    /// See [`Joiner::forward_reserved_registers`](crate::Joiner::forward_reserved_registers).
    Forward,
    /// See [`Joiner::hoist_copies`](crate::Joiner::hoist_copies).
    Hoist,
    /// See [`Joiner::sink_copies`](crate::Joiner::sink_copies).
    Sink,
    /// See [`Joiner::inflate_classes`](crate::Joiner::inflate_classes).
    Inflate,
}

impl Optimisation {
    /// All of them, in the order in which they act.
    pub const ALL: &[Optimisation] = &[
        Self::Commute,
        Self::Narrow,
        Self::Rematerialise,
        Self::CopyBack,
        Self::Forward,
        Self::Hoist,
        Self::Sink,
        Self::Inflate,
    ];

    /// Its name as a parameter of a coalescer, as in `briggs:sink=on`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Commute => "commute",
            Self::Narrow => "narrow",
            Self::Rematerialise => "remat",
            Self::CopyBack => "copy-back",
            Self::Forward => "forward",
            Self::Hoist => "hoist",
            Self::Sink => "sink",
            Self::Inflate => "inflate",
        }
    }

    /// What it does, in a line.
    pub fn summary(self) -> &'static str {
        match self {
            Self::Commute => "Lets either input of a commutable instruction take its tie",
            Self::Narrow => "Cuts a copy of a tuple down to the elements that have to move",
            Self::Rematerialise => "Replaces a copy of a cheap constant with its instruction",
            Self::CopyBack => "Removes B = COPY A after A = COPY B, by keeping B",
            Self::Forward => "Reads a zero register or the stack pointer in place of a copy of it",
            Self::Hoist => "Moves a copy up into the one predecessor that needs it",
            Self::Sink => "Moves a copy down onto the one edge that needs it",
            Self::Inflate => "Gives each register the largest class that its instructions allow",
        }
    }
}

/// For each optimisation, on, off or not set.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Switches([Option<bool>; Optimisation::ALL.len()]);

impl Switches {
    pub fn get(&self, optimisation: Optimisation) -> Option<bool> {
        self.0[optimisation as usize]
    }

    pub fn set(&mut self, optimisation: Optimisation, is_on: bool) {
        self.0[optimisation as usize] = Some(is_on);
    }

    /// Switches an optimisation on, unless it is off.
    pub fn ask_for(&mut self, optimisation: Optimisation) {
        self.0[optimisation as usize].get_or_insert(true);
    }

    pub fn is_on(&self, optimisation: Optimisation) -> bool {
        self.get(optimisation) == Some(true)
    }

    pub fn is_off(&self, optimisation: Optimisation) -> bool {
        self.get(optimisation) == Some(false)
    }
}
