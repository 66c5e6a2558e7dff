//! Expands a grammar. `loops.grammar` has the notation at its top.

use std::collections::BTreeMap;

use super::choices::{Choices, Place};

/// The weighted alternatives of each rule.
pub type Rules = BTreeMap<&'static str, Vec<(u32, String)>>;

pub fn rules(grammar: &'static str) -> Rules {
    let (mut rules, mut name) = (Rules::new(), "");
    for line in grammar.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(more) = line.strip_prefix("    ") {
            rules.get_mut(name).unwrap().last_mut().unwrap().1 += &format!("\n{more}");
        } else if let Some(text) = line.strip_prefix("  ") {
            let weighted =
                text.split_once("* ").and_then(|(weight, rest)| Some((weight.parse().ok()?, rest)));
            let (weight, text) = weighted.unwrap_or((1, text));
            rules.entry(name).or_default().push((weight, text.into()));
        } else {
            name = line.strip_suffix(':').expect("a rule's name");
        }
    }
    rules
}

/// What a language adds to the notation.
pub trait Dialect {
    fn rules() -> &'static Rules;

    /// The class of the program's usual type: `integer`, `real` or `complex`. A rule `name.class` overrides `name`.
    fn class(&self) -> &'static str;

    /// The expansion of a name that is not a rule.
    fn builtin(&mut self, name: &str, arguments: &[String], choices: &mut Choices) -> Option<String>;
}

pub struct Expander<D> {
    pub choices: Choices,
    pub dialect: D,
}

impl<D: Dialect> Expander<D> {
    /// A rule whose expansion is the same throughout the program.
    pub fn global(&mut self, name: &str) -> String {
        self.rule(name, &[], self.choices.global(name))
    }

    fn rule(&mut self, name: &str, arguments: &[String], place: Place) -> String {
        let alternatives = D::rules()
            .get(&*format!("{name}.{}", self.dialect.class()))
            .or(D::rules().get(name))
            .unwrap_or_else(|| panic!("the grammar has no rule `{name}`"));
        let last = format!("${}", arguments.len());
        assert!(
            arguments.is_empty() || alternatives.iter().any(|alternative| alternative.1.contains(&last)),
            "a stray comma in `{name}`"
        );
        let text = self.choices.weighted(place, alternatives);
        self.expand(text, arguments, place)
    }

    fn expand(&mut self, mut text: &str, arguments: &[String], parent: Place) -> String {
        let mut out = String::new();
        while let Some((before, rest)) = text.split_once('$') {
            let place = self.choices.below(parent, rest.len());
            let (expansion, after) = self.reference(rest, arguments, place);
            (out, text) = (out + before + &expansion, after);
        }
        out + text
    }

    /// Expands what follows a `$`, and gives the text after that.
    fn reference<'t>(&mut self, text: &'t str, arguments: &[String], place: Place) -> (String, &'t str) {
        if let Some(nth) = text.chars().next().and_then(|first| first.to_digit(10)) {
            return (arguments[nth as usize - 1].clone(), &text[1..]);
        }
        if text.starts_with('{') {
            let (parts, after) = bracketed(text, '|');
            let parts: Vec<_> = parts.into_iter().map(|part| (1, part)).collect();
            let chosen = *self.choices.weighted(place, &parts);
            return (self.expand(chosen, arguments, place), after);
        }
        let (is_global, text) = text.strip_prefix('$').map_or((false, text), |rest| (true, rest));
        let (name, rest) = text.split_at(
            text.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(text.len()),
        );
        if is_global {
            return (self.global(name), rest);
        }
        let (parts, after) = if rest.starts_with('(') { bracketed(rest, ',') } else { (vec![], rest) };
        if name == "real" {
            return (
                self.expand(parts[usize::from(self.dialect.class() == "integer")], arguments, place),
                after,
            );
        }
        let mut values = Vec::new();
        for (nth, part) in parts.iter().enumerate() {
            values.push(self.expand(part, arguments, self.choices.below(place, ("argument", nth))));
        }
        let builtin = self.dialect.builtin(name, &values, &mut self.choices);
        (builtin.unwrap_or_else(|| self.rule(name, &values, place)), after)
    }
}

/// The parts within the bracket that the text begins with, and what follows it.
fn bracketed(text: &str, separator: char) -> (Vec<&str>, &str) {
    let (mut parts, mut start, mut depth) = (Vec::new(), 1, 0);
    for (at, letter) in text.char_indices() {
        depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        if depth == 0 || depth == 1 && letter == separator {
            parts.push(text[start..at].trim());
            start = at + 1;
        }
        if depth == 0 {
            return (parts, &text[start..]);
        }
    }
    panic!("the grammar leaves a bracket open: {text}")
}
