//! How far outputs are from their reference. docs/goals.md defines each figure.

/// The figures' names, in order.
pub const ERRORS: [&str; 12] = [
    "error",
    "rms_error",
    "mean_absolute_error",
    "max_absolute_error",
    "mean_relative_error",
    "max_relative_error",
    "mean_squared_error",
    "max_squared_error",
    "mean_normalised_error",
    "max_normalised_error",
    "mean_log_error",
    "max_log_error",
];

/// Each figure is that of the output where it is worst.
pub fn errors(expected: &[Vec<f64>], actual: &[Vec<f64>]) -> Vec<(String, f64)> {
    let by_output: Vec<_> = expected.iter().zip(actual).map(|(expected, actual)| of_one(expected, actual)).collect();
    let worst = |place: usize| by_output.iter().map(|figures| figures[place]).fold(0.0, worse);
    ERRORS.iter().enumerate().map(|(place, name)| (name.to_string(), worst(place))).collect()
}

/// Unlike `f64::max`, it keeps a NaN.
fn worse(a: f64, b: f64) -> f64 {
    if a.is_nan() || a > b { a } else { b }
}

fn of_one(expected: &[f64], actual: &[f64]) -> [f64; 12] {
    let count = expected.len().max(1) as f64;
    let mean_and_max = |error: fn(f64, f64) -> f64| {
        let differing = expected.iter().zip(actual).filter(|(e, a)| e != a && !(e.is_nan() && a.is_nan()));
        let (sum, max) = differing
            .map(|(&e, &a)| error(e, a))
            .fold((0.0, 0.0), |(sum, max), error| (sum + error, worse(max, error)));
        if expected.len() == actual.len() { [sum / count, max] } else { [f64::NAN; 2] }
    };
    let mean_size =
        |size: fn(f64) -> f64| expected.iter().copied().filter(|e| e.is_finite()).map(size).sum::<f64>() / count;
    let share = |error: f64, size: f64| if error == 0.0 { 0.0 } else { error / size };

    let absolute = mean_and_max(|e, a| (a - e).abs());
    let relative = mean_and_max(|e, a| ((a - e) / e).abs());
    let squared = mean_and_max(|e, a| (a - e).powi(2));
    let size = mean_size(f64::abs);
    let log = mean_and_max(|e, a| (a / e).log10().abs());
    let whole = [share(squared[0], mean_size(|e| e * e)).sqrt(), squared[0].sqrt()];
    let all = [whole, absolute, relative, squared, absolute.map(|error| share(error, size)), log];
    std::array::from_fn(|place| all[place / 2][place % 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_figure_is_as_defined() {
        let log = 2f64.log10();
        let known = [(2.5f64 / 8.5).sqrt(), 2.5f64.sqrt(), 1.5, 2.0, 0.75, 1.0, 2.5, 4.0, 0.6, 0.8, log, log];
        assert_eq!(of_one(&[1.0, -4.0], &[2.0, -2.0]), known);
    }

    #[test]
    fn what_agrees_has_no_error_and_a_nan_hides_behind_nothing() {
        let odd = vec![0.0, f64::NAN, f64::INFINITY];
        assert_eq!(of_one(&odd, &odd), [0.0; 12]);
        let figures = errors(&[vec![1.0, 1.0], vec![1.0]], &[vec![f64::NAN, 3.0], vec![9.0]]);
        assert!(figures.iter().all(|(_, figure)| figure.is_nan()), "{figures:?}");
    }
}
