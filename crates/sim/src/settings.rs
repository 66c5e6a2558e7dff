//! A simulated machine's parameters, set by name.

use std::ops::RangeInclusive;

use super::text::{Fault, lines, nearest, parse_integer};

/// Its error says what the setting takes.
pub type Setter<S> = fn(&mut S, &str) -> Result<(), String>;

pub trait Configurable: Default + 'static {
    const SETTERS: &[(&str, Setter<Self>)];

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let Some((name, setter)) = Self::SETTERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
        else {
            let nearest = nearest(name, Self::SETTERS.iter().map(|(name, _)| *name)).unwrap_or_default();
            return Err(format!("there is no setting `{name}`; the nearest is `{nearest}`"));
        };
        setter(self, value).map_err(|wanted| format!("`{name}` takes {wanted}, not `{value}`"))
    }

    /// Takes the `NAME = VALUE` lines of a machine file.
    fn read(&mut self, text: &str) -> Result<(), Fault> {
        let contents =
            lines(text).map(|line| line.text.find(['#', ';']).map_or(line, |comment| line.before(comment)));
        contents.filter(|line| !line.text.is_empty()).try_for_each(|line| {
            let (name, value) =
                line.text.split_once('=').ok_or_else(|| line.fault("expected `NAME = VALUE`"))?;
            self.set(name.trim(), value.trim()).map_err(|message| line.fault(message))
        })
    }
}

pub(super) fn whole(text: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    let value =
        parse_integer(text).and_then(|value| value.try_into().ok()).filter(|value| range.contains(value));
    value.ok_or_else(|| format!("a whole number from {} to {}", range.start(), range.end()))
}

pub(super) fn count(text: &str, most: u64) -> Result<usize, String> {
    whole(text, 1..=most).map(|value| value as usize)
}

pub(super) fn positive(text: &str) -> Result<f64, String> {
    let value = text.parse().ok().filter(|value| (0.01..=1e5).contains(value));
    value.ok_or("a number from 0.01 to 100000".into())
}

pub(super) fn switch(text: &str) -> Result<bool, String> {
    match &*text.to_lowercase() {
        "on" | "true" | "yes" | "1" => Ok(true),
        "off" | "false" | "no" | "0" => Ok(false),
        _ => Err("`on` or `off`".into()),
    }
}
