//! Putting decisions into words. Nothing here runs unless [`Options::explain`](crate::Options) is
//! set.

use ralab_live::SlotIndex;
use ralab_mir::Inst;
use ralab_target::{Class, Lanes};

use super::Joiner;
use crate::copies::CopyId;
use crate::{Decision, Outcome, Refusal};

impl Joiner<'_> {
    /// Notes what became of a copy; with no outcome, it is kept.
    pub(super) fn record(&mut self, id: CopyId, outcome: Option<Outcome>) {
        if !self.options.explain {
            return;
        }
        let copy = self.copy(id).clone();
        let refusal = || self.refusals[id].or(self.probe(id).err()).unwrap_or(UNTRIED);
        let outcome = outcome.unwrap_or_else(|| Outcome::Kept(refusal()));
        let reason = self.describe(id, outcome);
        let function = &*self.function;
        let decision = self.report.decisions.entry(copy.inst).or_insert_with(|| Decision {
            block: copy.block,
            slot: copy.slot,
            line: function[copy.inst].line,
            text: function.display_inst(copy.inst).to_string(),
            weight: copy.weight,
            outcome,
            reason: String::new(),
        });
        let was_edited = matches!(decision.outcome, Outcome::Narrowed { .. } | Outcome::Moved);
        if !was_edited || !matches!(outcome, Outcome::Kept(_)) || decision.reason.is_empty() {
            (decision.outcome, decision.reason) = (outcome, reason);
        }
    }

    /// Notes what became of an instruction after its round, if it is a copy.
    pub(super) fn amend(&mut self, inst: Inst, outcome: Outcome, reason: &str) {
        if let Some(decision) = self.report.decisions.get_mut(&inst) {
            (decision.outcome, decision.reason) = (outcome, reason.into());
        }
    }

    fn describe(&self, id: CopyId, outcome: Outcome) -> String {
        let (function, copy) = (&*self.function, self.copy(id));
        let web = || {
            let vreg = copy.destination.vreg().expect("only virtual registers are joined");
            let mut place = self.renamed(copy.destination);
            place.flags = Default::default();
            let class = function.target().class_name(self.class(vreg));
            format!("{} ({class})", function.display_operand(place.into()))
        };
        match outcome {
            Outcome::Joined => format!("both ends are {}", web()),
            Outcome::Commuted => format!("the other input takes the tie, in {}", web()),
            Outcome::Redundant => format!("{} holds the value already", web()),
            Outcome::CopiedBack => format!("{} is kept from an earlier copy out of it", web()),
            Outcome::Dead => DEAD.into(),
            Outcome::Moved => "it runs less often elsewhere".into(),
            Outcome::Rematerialised => {
                let source = self.constant_source(id).expect("it was rematerialised from one");
                format!("it repeats `{}`", function.display_inst(source))
            }
            Outcome::Narrowed { lanes } => {
                let class = function.operand_class(&copy.destination).expect("a tuple has a class");
                format!("only {} must move", self.name_lanes(class, lanes))
            }
            Outcome::Kept(refusal) => self.describe_refusal(refusal),
        }
    }

    fn describe_refusal(&self, refusal: Refusal) -> String {
        let name = |class| self.function.target().class_name(class);
        match refusal {
            Refusal::Classes { to, from } => {
                format!("no class aligns {} with {} here", name(to), name(from))
            }
            Refusal::Budget { class } => {
                format!("the budget leaves too few registers of {}", name(class))
            }
            Refusal::Interference { at, class, lanes } => {
                let lanes = self.name_lanes(class, lanes);
                format!("two values would share {lanes} {}", self.name_position(at))
            }
            Refusal::Clobber { at, class, lanes } => {
                format!(
                    "{} would be overwritten {}",
                    self.name_lanes(class, lanes),
                    self.name_position(at)
                )
            }
            other => other.to_string(),
        }
    }

    fn name_lanes(&self, class: Class, lanes: Lanes) -> String {
        let target = self.function.target();
        let name = |lanes| Some(target.subreg_name(target.subreg_of(class, lanes)?));
        let elements = target.elements(class).iter().filter(|it| it.overlaps(lanes));
        let names: Option<Vec<_>> =
            elements.map(|&it| name(it).filter(|_| lanes.contains(it))).collect();
        let class_name = target.class_name(class);
        match (name(lanes), names) {
            (Some(""), _) => format!("all of a {class_name}"),
            (Some(name), _) => format!("{name} of a {class_name}"),
            (None, Some(names)) => format!("{} of a {class_name}", names.join(", ")),
            (None, None) => format!("lanes {lanes:?} of a {class_name}"),
        }
    }

    fn name_position(&self, at: SlotIndex) -> String {
        let block = self.function[self.analysis.slots.block_at(at)].number;
        match self.analysis.slots.inst_at(at) {
            Some(inst) => format!("in bb.{block} at `{}`", self.function.display_inst(inst)),
            None => format!("at the start of bb.{block}"),
        }
    }
}

const UNTRIED: Refusal = Refusal::Declined("the coalescer did not ask for it");
pub(super) const DEAD: &str = "it carries no value that is needed";
