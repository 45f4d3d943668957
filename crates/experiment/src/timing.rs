//! From timed layouts to a ratio with its interval.
//!
//! The unit of noise is a layout: its timings of all the programs give one geometric mean, and the
//! layouts are independent. So the interval says how well the mean over *these* programs is known,
//! and nothing about other programs.

use crate::Execution;

/// Running time over the reference's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TimeRatio {
    /// The geometric mean over programs and layouts.
    pub mean: f64,
    /// Its 95% interval, by Student's t over layouts.
    pub interval: (f64, f64),
}

impl TimeRatio {
    /// The ratio over some programs, if all were timed.
    pub fn of<'a>(executions: impl IntoIterator<Item = &'a Execution>) -> Option<TimeRatio> {
        let all: Vec<_> = executions.into_iter().map(|it| &it.seconds).collect();
        let layouts = all.iter().map(|it| it.len()).min().filter(|&it| it >= 2)?;
        let of_layout = |at: usize| {
            mean(&all.iter().map(|it| (it[at][0] / it[at][1]).ln()).collect::<Vec<_>>())
        };
        let logarithms: Vec<_> = (0..layouts).map(of_layout).collect();
        let centre = Some(mean(&logarithms)).filter(|it| it.is_finite())?;
        let squares: f64 = logarithms.iter().map(|it| (it - centre).powi(2)).sum();
        let margin = student(layouts - 1) * (squares / (layouts * (layouts - 1)) as f64).sqrt();
        Some(TimeRatio {
            mean: centre.exp(),
            interval: ((centre - margin).exp(), (centre + margin).exp()),
        })
    }

    /// Whether there is a difference to report: its interval holds neither 1 nor anything that the
    /// reference might give against itself.
    pub fn stands_out_from(&self, control: &TimeRatio) -> bool {
        self.interval.1 < control.interval.0.min(1.0)
            || self.interval.0 > control.interval.1.max(1.0)
    }
}

/// Pearson's correlation of some pairs, unless they are too few or one side does not vary.
pub fn correlation(pairs: &[(f64, f64)]) -> Option<f64> {
    const FEWEST: usize = 5;
    let (xs, ys): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let covariance = |a: &[f64], b: &[f64]| {
        let (centre_a, centre_b) = (mean(a), mean(b));
        a.iter().zip(b).map(|(a, b)| (a - centre_a) * (b - centre_b)).sum::<f64>()
    };
    let correlation = covariance(&xs, &ys) / (covariance(&xs, &xs) * covariance(&ys, &ys)).sqrt();
    (pairs.len() >= FEWEST && correlation.is_finite()).then_some(correlation)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The 97.5% point of Student's t. Past the table, the first terms of its expansion about the
/// normal's are within 0.002.
fn student(freedom: usize) -> f64 {
    const FIRST: [f64; 9] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262];
    let inverse = 1.0 / freedom as f64;
    FIRST
        .get(freedom - 1)
        .copied()
        .unwrap_or(1.96 + 2.372 * inverse + 2.823 * inverse.powi(2) + 2.556 * inverse.powi(3))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timed(ratios: &[f64]) -> Execution {
        Execution { seconds: ratios.iter().map(|&it| [it, 1.0]).collect(), ..Execution::default() }
    }

    #[test]
    fn the_interval_is_students_over_layouts() {
        // Sixteen logarithms of ±0.01 have a standard error of 0.01 / √15, and t is 2.131.
        let ratio =
            TimeRatio::of([&timed(&[0.01_f64.exp(), (-0.01_f64).exp()].repeat(8))]).unwrap();
        assert!((ratio.mean - 1.0).abs() < 1e-12);
        assert!((ratio.interval.1.ln() - 2.131 * 0.01 / 15_f64.sqrt()).abs() < 1e-5);
        let both = TimeRatio::of([&timed(&[0.5, 0.5]), &timed(&[0.125, 0.125])]).unwrap();
        assert!((both.mean - 0.25).abs() < 1e-12);
        assert_eq!(TimeRatio::of([&timed(&[0.5, 0.5]), &timed(&[])]), None);
    }

    #[test]
    fn a_difference_within_the_controls_noise_is_none() {
        let about = |centre: f64, spread: f64| {
            TimeRatio::of([&timed(&[centre - spread, centre + spread].repeat(8))]).unwrap()
        };
        assert!(about(0.99, 0.001).stands_out_from(&about(1.0, 0.001)));
        assert!(about(1.01, 0.001).stands_out_from(&about(1.0, 0.001)));
        assert!(!about(0.99, 0.001).stands_out_from(&about(1.0, 0.03)));
        assert!(!about(0.99, 0.001).stands_out_from(&about(0.99, 0.001)));
        assert!(!about(1.0, 0.001).stands_out_from(&about(1.02, 0.001)));
    }

    #[test]
    fn correlation_needs_enough_pairs_that_vary() {
        let line: Vec<_> = (0..5).map(|it| (f64::from(it), -2.0 * f64::from(it))).collect();
        assert!((correlation(&line).unwrap() + 1.0).abs() < 1e-12);
        assert_eq!(correlation(&line[..4]), None);
        assert_eq!(correlation(&[(1.0, 1.0); 5]), None);
    }
}
