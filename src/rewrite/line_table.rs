//! Tells the host which of the user's lines each line of our functions comes from, for its line tables and sanitizers.

use std::collections::HashMap;

use frontend_c::Preprocessed;
use ir::Position;

use super::edited;
use super::generate::Generated;
use crate::planned::Planned;
use crate::settings::Invocation;

#[derive(Clone, Copy)]
pub enum Directive {
    /// `# 41 "a.c" 3`, in preprocessed text. As in a system header, the host then warns of nothing.
    Marker,
    /// `#line 41 "a.c"`
    Line,
    Omitted,
}

impl Directive {
    /// For the output of `opt`. It reads better without any, so only a build that keeps lines gets them.
    pub fn for_source(Invocation { options, line, .. }: &Invocation) -> Self {
        let has_debug_info = options.flags.iter().any(|flag| flag.as_encoded_bytes().starts_with(b"-g"));
        if has_debug_info || line.sanitizes() { Self::Line } else { Self::Omitted }
    }
}

/// The prelude, with a directive before each line that comes from the user's text.
pub fn located(generated: &Generated, planned: &Planned, directive: Directive) -> String {
    let (keyword, flags) = match directive {
        Directive::Marker => ("#", " 3"),
        Directive::Line => ("#line", ""),
        Directive::Omitted => return generated.prelude.clone(),
    };
    let mut names = HashMap::new();
    let directives = generated.positions.iter().filter_map(|&(start, at)| {
        let line = planned.parsed.unit.line(at);
        let name = names.entry(&line.file).or_insert_with(|| match planned.parsed.unit.c() {
            Some(_) => file_name(planned.source, at),
            None => Some(escaped(line.file.replace('\\', "\\\\").replace('"', "\\\"").as_bytes())),
        });
        let name = name.as_ref()?;
        Some((start..start, format!("{keyword} {} \"{name}\"{flags}\n", line.number)))
    });
    String::from_utf8_lossy(&edited(generated.prelude.as_bytes(), directives)).into()
}

/// As the host's last marker before `at` has it, so that the host reads the same bytes and maps their prefix alike.
fn file_name(source: &Preprocessed, at: Position) -> Option<String> {
    let mut lines = source.text[..at.0 as usize].rsplit(|&byte| byte == b'\n');
    let marker = lines.find(|line| matches!(line, [b'#', b' ', b'0'..=b'9', ..]))?;
    let is_quote = |byte: &u8| *byte == b'"';
    let name = marker.get(marker.iter().position(is_quote)? + 1..marker.iter().rposition(is_quote)?)?;
    Some(escaped(name))
}

/// A name need not be UTF-8, and two question marks could begin a trigraph.
fn escaped(name: &[u8]) -> String {
    let escaped = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'?' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    name.iter().map(escaped).collect()
}
