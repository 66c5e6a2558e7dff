//! Numbers as people read them.

/// To three digits, or whole from 100 on.
pub fn figure(value: f64) -> String {
    let decimals = if value.is_normal() { 2.0 - (value.abs() * 1.0005).log10().floor() } else { 0.0 };
    format!("{value:.0$}", decimals.max(0.0) as usize)
}

/// In full up to 99,999, and then as `1.25 M`.
pub fn amount(value: f64) -> String {
    let prefixes = [(1e18, "E"), (1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    match prefixes.into_iter().find(|(unit, _)| value >= 1e5 && value * 1.0005 >= *unit) {
        Some((unit, prefix)) => format!("{} {prefix}", figure(value / unit)),
        None => format!("{value:.0}"),
    }
}

pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    match units.into_iter().find(|(unit, _)| seconds * 1.0005 >= *unit) {
        Some((unit, name)) => format!("{} {name}", figure(seconds / unit)),
        None => format!("{:.0} ns", seconds * 1e9),
    }
}

pub fn capacity(bytes: u64) -> String {
    if bytes.is_multiple_of(1 << 20) {
        format!("{} MiB", bytes >> 20)
    } else {
        format!("{} KiB", bytes >> 10)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_each_boundary() {
        assert_eq!(
            [0.0, 0.25, 4.1, 9.999, 42.66, 1030.2].map(figure),
            ["0", "0.250", "4.10", "10.0", "42.7", "1030"]
        );
        assert_eq!([1800.0, 123_456.0, 999_999.0, 2e9].map(amount), ["1800", "123 k", "1.00 M", "2.00 G"]);
        assert_eq!([0.0, 2.5e-5, 0.999_99, 75.0].map(duration), ["0 ns", "25.0 µs", "1.00 s", "75.0 s"]);
    }
}
