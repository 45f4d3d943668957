//! One axis type for every plot, so that plotters is instantiated once for each backend.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

#[derive(Clone)]
pub(super) struct Axis {
    pub label: String,
    pub scale: Scale,
    low: f64,
    high: f64,
}

#[derive(Clone, PartialEq)]
pub(super) enum Scale {
    Linear,
    Logarithmic,
    /// Name `i` is at `i`.
    Names(Vec<String>),
}

impl Axis {
    /// A linear axis from zero that takes in all the values.
    pub fn from_zero(label: &str, values: impl IntoIterator<Item = f64>) -> Axis {
        let most = values.into_iter().fold(0.0, f64::max);
        let high = if most > 0.0 { most * 1.04 } else { 1.0 };
        Axis { label: label.to_owned(), scale: Scale::Linear, low: 0.0, high }
    }

    /// A logarithmic axis that takes in all the finite, positive values.
    pub fn logarithmic(label: &str, values: impl IntoIterator<Item = f64>) -> Axis {
        let values = values.into_iter().filter(|value| value.is_finite() && *value > 0.0);
        let ends = values.map(|it| (it, it)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or((1.0, 1.0));
        let margin = (high / low).powf(0.06).max(if high > low { 1.001 } else { 1.1 });
        let (low, high) = (low / margin, high * margin);
        Axis { label: label.to_owned(), scale: Scale::Logarithmic, low, high }
    }

    pub fn names(label: &str, names: Vec<String>) -> Axis {
        let high = names.len() as f64 - 0.5;
        Axis { label: label.to_owned(), scale: Scale::Names(names), low: -0.5, high }
    }

    /// The same axis running the other way.
    pub fn reversed(self) -> Axis {
        Axis { low: self.high, high: self.low, ..self }
    }

    pub fn ends(&self) -> (f64, f64) {
        (self.low, self.high)
    }

    pub fn ticks(&self, most: usize) -> Vec<f64> {
        match &self.scale {
            Scale::Names(names) => (0..names.len()).map(|at| at as f64).collect(),
            Scale::Logarithmic if self.high / self.low > 4.0 => self.logarithmic_ticks(most),
            _ => RangedCoordf64::from(self.low..self.high).key_points(most),
        }
    }

    /// The finest series of round numbers that is not too many.
    fn logarithmic_ticks(&self, most: usize) -> Vec<f64> {
        let decades = self.low.log10().floor() as i32..=self.high.log10().ceil() as i32;
        let series = |(steps, stride): (&[f64], i32)| -> Vec<f64> {
            let powers = decades.clone().filter(|it| it % stride == 0).map(|it| 10f64.powi(it));
            let ticks = powers.flat_map(|power| steps.iter().map(move |step| step * power));
            ticks.filter(|tick| (self.low..=self.high).contains(tick)).collect()
        };
        let fine = [(&[1.0, 2.0, 3.0, 5.0][..], 1), (&[1.0, 2.0, 5.0], 1), (&[1.0, 3.0], 1)];
        let candidates = fine.into_iter().chain((1..400).map(|stride| (&[1.0][..], stride)));
        candidates.map(series).find(|ticks| ticks.len() <= most).unwrap_or_default()
    }

    pub fn tick_label(&self, value: f64) -> String {
        let short = |value: f64| ((value * 1e6).round() / 1e6).to_string();
        match (&self.scale, value) {
            (Scale::Names(names), _) => {
                names.get(value.round() as usize).cloned().unwrap_or_default()
            }
            (_, 1e9..) => format!("{:e}", value as f32),
            (_, 1e6..) => short(value / 1e6) + "M",
            (_, 1e3..) => short(value / 1e3) + "k",
            _ => short(value),
        }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let place = |it: f64| if self.scale == Scale::Logarithmic { it.max(0.0).ln() } else { it };
        let share = (place(*value) - place(self.low)) / (place(self.high) - place(self.low));
        start + (share.clamp(0.0, 1.0) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            Vec::new()
        } else {
            self.ticks(hint.max_num_points())
        }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.tick_label(*value)
    }
}
