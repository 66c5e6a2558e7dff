//! Lays out statements, which come one to a line and at any length, in either source form.

use itertools::Itertools;

pub fn free(text: &str) -> String {
    statements(text).map(|statement| pieces(statement, 120).join("&\n&") + "\n").collect()
}

pub fn fixed(text: &str) -> String {
    let line = |statement: &str| {
        let rest = statement.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let label = &statement[..statement.len() - rest.len()];
        format!("{label:>5} {}\n", pieces(rest.trim(), 66).join("\n     $"))
    };
    statements(text).map(line).collect()
}

fn statements(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

fn pieces(statement: &str, width: usize) -> impl Iterator<Item = &str> {
    statement.as_bytes().chunks(width).map(|piece| str::from_utf8(piece).unwrap())
}
