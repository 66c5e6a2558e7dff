//! Lists, counts and tables in plain text.

use std::fmt::Display;

use itertools::Itertools;

/// Joins names as a sentence does: "a, b and c".
pub fn list(names: &[impl Display], conjunction: &str) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => {
            format!("{} {conjunction} {last}", others.iter().join(", "))
        }
        _ => names.iter().join(""),
    }
}

/// "1 loop", "2 loops".
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1.into() { "" } else { "s" })
}

/// Lines whose cells are padded to their columns.
pub fn columns<Row: AsRef<[String]>>(rows: &[Row], indent: &str) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row.as_ref()[column].chars().count()).max().unwrap_or(0);
    let widths = (0..rows.first().map_or(0, |row| row.as_ref().len())).map(width).collect_vec();
    let line =
        |row: &[String]| row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}")).join("  ");
    rows.iter().map(|row| format!("{indent}{}\n", line(row.as_ref()).trim_end())).collect()
}

/// A table under a title, or nothing if it has no rows.
pub fn section<const N: usize>(title: &str, rows: &[[String; N]]) -> String {
    if rows.is_empty() { String::new() } else { format!("{title}\n{}", columns(rows, "  ")) }
}
