//! Fills the templates of pictures and of the page. Every value is escaped, whatever its template is called.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, Value};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, escape_formatter};
use serde::Serialize;

use super::figures::{duration, figure};
use crate::error::{Error, Result};

macro_rules! templates {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!($path))),*] };
}

const TEMPLATES: &[(&str, &str)] = &templates![
    "page/convoys.svg",
    "page/gains.svg",
    "page/graph.svg",
    "page/machines.html",
    "page/masks.svg",
    "page/nest.html",
    "page/page.css",
    "page/page.html",
    "page/page.js",
    "page/parts.html",
    "page/space.svg",
    "roofline/chart.svg",
];

pub fn render(name: &str, context: impl Serialize) -> Result<String> {
    let filled = environment().and_then(|environment| environment.get_template(name)?.render(Serde(context)));
    filled.map(|text| text + "\n").map_err(|error| Error::Internal(format!("{error:#}")))
}

fn environment() -> std::result::Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    // XML has no way to write a control character.
    environment.set_formatter(|out, state, value| {
        match value.as_str().filter(|text| text.contains(is_unwritable)) {
            Some(text) => escape_formatter(out, state, &Value::from(text.replace(is_unwritable, "\u{FFFD}"))),
            None => escape_formatter(out, state, value),
        }
    });
    environment.add_filter("figure", figure);
    environment.add_filter("duration", duration);
    TEMPLATES.iter().try_for_each(|(name, text)| environment.add_template(name, text))?;
    Ok(environment)
}

fn is_unwritable(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t' | '\r')
}
