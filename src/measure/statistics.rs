//! Statistics over repeats.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The half-width of Student's 95% interval for the mean, given at least two values.
pub(crate) fn ci95_half_width(values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    let student = StudentsT::new(0.0, 1.0, count - 1.0).ok()?;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / (count - 1.0);
    // Rounded, so that a machine's last bits do not reach the tables.
    let quantile = (student.inverse_cdf(0.975) * 1e6).round() / 1e6;
    Some(quantile * (variance / count).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_values_use_the_t_of_two_degrees_of_freedom() {
        let half_width = ci95_half_width(&[1.0, 2.0, 3.0]).unwrap();
        assert!((half_width - 4.302_653 / 3f64.sqrt()).abs() < 1e-5, "{half_width}");
        assert_eq!(ci95_half_width(&[1.0]), None);
        assert_eq!(ci95_half_width(&[]), None);
    }
}
