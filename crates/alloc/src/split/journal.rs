//! What the open trials have changed, so that they can be undone. Trials nest.

use ralab_mir::VReg;

use crate::assignment::Pieces;

/// A value's pieces and own cost before a change.
pub(super) struct Undo {
    pub vreg: VReg,
    pub pieces: Pieces,
    pub own_cost: Option<f64>,
}

#[derive(Default)]
pub(super) struct Journal {
    undos: Vec<Undo>,
    /// Notes for `ralab explain`, held back until no trial can undo what they tell of.
    notes: Vec<(VReg, String)>,
    open_trials: usize,
}

/// The start of a trial.
pub(super) struct Checkpoint {
    undos: usize,
    notes: usize,
}

impl Journal {
    pub fn is_open(&self) -> bool {
        self.open_trials > 0
    }

    pub fn record(&mut self, undo: Undo) {
        self.undos.push(undo);
    }

    pub fn note(&mut self, vreg: VReg, text: String) {
        self.notes.push((vreg, text));
    }

    pub fn open(&mut self) -> Checkpoint {
        self.open_trials += 1;
        Checkpoint { undos: self.undos.len(), notes: self.notes.len() }
    }

    /// The latest change since a checkpoint, which the caller is to undo.
    pub fn pop(&mut self, since: &Checkpoint) -> Option<Undo> {
        self.notes.truncate(since.notes);
        if self.undos.len() > since.undos { self.undos.pop() } else { None }
    }

    /// Ends the innermost trial. If no other is open, its changes are final, and their notes are
    /// handed out.
    pub fn close(&mut self) -> impl Iterator<Item = (VReg, String)> {
        self.open_trials -= 1;
        if self.is_open() {
            return self.notes.drain(..0);
        }
        self.undos.clear();
        self.notes.drain(..)
    }
}
