//! Evaluates the elementary and special functions, and holds them against their identities.

use libm::*;

/// Both sides of each identity, at an `x` between 0.5 and 20.
fn identities(x: f64) -> [(f64, f64); 14] {
    let (near_zero, huge, single) = (x / 21.0, x * 1e22, x as f32);
    let (sine, cosine) = sincos(huge);
    [
        (sine * sine + cosine * cosine, 1.0),
        (tan(near_zero), sin(near_zero) / cos(near_zero)),
        (asin(near_zero) + acos(near_zero), 2.0 * atan2(x, x)),
        (exp(log(x)), expm1(log1p(x))),
        (pow(x, 1.0 / 3.0), cbrt(x)),
        (exp2(log2(x)), exp10(log10(x))),
        (asinh(sinh(near_zero)), atanh(tanh(near_zero))),
        (hypot(x, 3.0), sqrt(fma(x, x, 9.0))),
        (erf(x / 5.0) + erfc(x / 5.0), 1.0),
        (log(tgamma(x)), lgamma(x)),
        (j1(x) * y0(x) - j0(x) * y1(x), 2.0 / (std::f64::consts::PI * x)),
        (jn(2, x) + jn(4, x), 6.0 / x * jn(3, x)),
        (fmod(x * 1000.0, 7.0) + 7.0 * floor(x * 1000.0 / 7.0), x * 1000.0),
        (powf(expf(sinf(single)), 2.0).into(), exp(2.0 * sin(single.into()))),
    ]
}

fn main() {
    let rounds = std::env::args().nth(1).map_or(1, |it| it.parse().unwrap());
    for round in 0..rounds {
        let mut digest = 0u64;
        for step in 0..20_000 {
            let x = 0.5 + (f64::from(step) + 1.0 / f64::from(round + 2)) * 0.000_97;
            for (at, (left, right)) in identities(x).into_iter().enumerate() {
                assert!(fabs(left - right) <= 1e-5 * (1.0 + fabs(right)), "identity {at} at {x}");
                digest = digest.rotate_left(5) ^ left.to_bits() ^ right.to_bits() >> 1;
            }
        }
        println!("digest {digest:016x}");
    }
}
