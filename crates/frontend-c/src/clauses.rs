//! The text of an OpenMP directive, taken apart.

use itertools::Itertools;

use frontend::Sharing;

/// The words of a directive after `omp`, each with what is in the parentheses after it.
pub(super) struct Clauses<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Clauses<'a> {
    pub fn parse(pragma: &'a str) -> Option<Self> {
        let is_name = |letter: char| letter.is_alphanumeric() || letter == '_';
        let (mut rest, mut clauses) = (pragma.strip_prefix("omp")?, Vec::new());
        while let Some(start) = rest.find(is_name) {
            let (name, after) = rest[start..]
                .split_at(rest[start..].find(|letter| !is_name(letter)).unwrap_or(rest.len() - start));
            let (argument, after) = match after.trim_start().strip_prefix('(') {
                Some(inside) => split_outside_brackets(inside, ')').unwrap_or((inside, "")),
                None => ("", after),
            };
            clauses.push((name, argument.trim()));
            rest = after;
        }
        Some(Self(clauses))
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|&(name, _)| name)
    }

    pub fn argument(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(own, _)| *own == name).map(|&(_, argument)| argument)
    }

    /// Such as `parallel` or `atomic`.
    pub fn construct(&self) -> &'a str {
        self.names().next().unwrap_or("")
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.names().any(|name| names.contains(&name))
    }

    /// The items of each clause with this name, each with the modifiers before its colon.
    pub fn items(&self, name: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter(move |(own, _)| *own == name).flat_map(|&(_, argument)| {
            let (modifiers, list) = split_outside_brackets(argument, ':').unwrap_or(("", argument));
            items(list).map(move |item| (modifiers.trim(), item))
        })
    }

    /// What the clauses that name the variable say of it.
    pub fn sharings(&self, variable: &str) -> impl Iterator<Item = Sharing> {
        self.0.iter().filter_map(move |&(clause, argument)| {
            let (before, after) = split_outside_brackets(argument, ':').unwrap_or((argument, argument));
            let (list, sharing) = match clause {
                "shared" => (argument, Sharing::Shared),
                "private" | "firstprivate" | "lastprivate" => (after, Sharing::Private(clause.into())),
                "linear" => (before, Sharing::Counted),
                "induction" => (after, Sharing::Counted),
                "threadprivate" => (argument, Sharing::PerThread),
                "reduction" | "in_reduction" => {
                    (after, Sharing::Reduction(before.split(',').map(str::trim).join(", ")))
                }
                _ => return None,
            };
            items(list).any(|item| item.split('[').next().map(str::trim) == Some(variable)).then_some(sharing)
        })
    }

    pub fn sharing(&self, variable: &str) -> Option<Sharing> {
        self.sharings(variable).next()
    }

    pub fn default_sharing(&self) -> Option<Sharing> {
        self.argument("default")
            .filter(|kind| kind.ends_with("private"))
            .map(|kind| Sharing::Private(kind.into()))
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(list);
    std::iter::from_fn(move || {
        let list = rest.take()?;
        let split = split_outside_brackets(list, ',');
        rest = split.map(|(_, others)| others);
        Some(split.map_or(list, |(first, _)| first).trim())
    })
}

fn split_outside_brackets(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut depth = 0;
    let (at, _) = text.char_indices().find(|&(_, letter)| {
        let is_outside = depth == 0;
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        is_outside && letter == separator
    })?;
    Some((&text[..at], &text[at + 1..]))
}
