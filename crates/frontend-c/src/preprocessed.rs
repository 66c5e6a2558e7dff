//! The output of `cc -E -dD`, split into code, line markers, macros and pragmas.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use frontend::{Line, Pragma};
use ir::Position;

/// Macros and their bodies.
#[derive(Debug, Default, Clone)]
pub struct Macros(BTreeMap<String, String>);

impl Macros {
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn takes_arguments(&self, name: &str) -> bool {
        let head = format!("{name}(");
        self.0.range(head.clone()..).next().is_some_and(|(own, _)| own.starts_with(&head))
    }

    pub fn body(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.0.get(name)?.trim_end_matches('L').parse().ok()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

#[derive(Default)]
pub struct Preprocessed {
    /// The text without macro definitions, which the host compiles as a `.i` file.
    pub text: Vec<u8>,
    /// The last definition of every macro that was ever in force.
    pub macros: Macros,
    /// The compiler's own, which describe its target and its options. Headers may change them for a while.
    pub predefined: Macros,
    /// All but our own.
    pub pragmas: Vec<Pragma>,
    /// Our own, without the word `loopwright`.
    pub step_pragmas: Vec<Pragma>,
    /// The file that was preprocessed, as `__FILE__` spells it.
    pub main_file: Rc<str>,
    /// The headers that it includes, other than the system's.
    pub headers: BTreeSet<String>,
    pub(super) lines: Vec<Line>,
    /// GNU C's `R"(…)"`, which rucc does not know.
    pub(super) raw_strings: Vec<Range<usize>>,
}

impl Preprocessed {
    pub fn read(output: &[u8]) -> Self {
        let mut unit = Self::default();
        let (mut file, mut number, mut in_system_header) = (Rc::<str>::from(""), 1u32, false);
        let (mut include_depth, raw_strings) = (0, raw_strings(output));
        let (mut raw_strings, mut offset, mut is_defining) = (raw_strings.into_iter().peekable(), 0, false);
        // Where the last raw string so far ends in `output`.
        let mut raw_end = 0;
        for line in output.split(|&byte| byte == b'\n') {
            let (span, is_in_string) = (unit.text.len()..unit.text.len() + line.len(), offset < raw_end);
            let is_in_main_file = include_depth == 0;
            let here = Line { span, file: file.clone(), number, in_system_header, is_in_main_file };
            is_defining = if is_in_string { is_defining } else { line.starts_with(b"#define ") };
            while let Some(raw) = raw_strings.next_if(|raw| raw.start < offset + line.len()) {
                let start = here.span.start + raw.start - offset;
                unit.raw_strings.extend((!is_defining).then(|| start..start + raw.len()));
                raw_end = raw.end;
            }
            let directive = line.trim_ascii_start().strip_prefix(b"#").filter(|_| !is_in_string);
            let mut is_copied = !is_defining;
            match directive.map(String::from_utf8_lossy).as_deref() {
                None => unit.lines.extend((is_copied && !line.is_empty()).then_some(here)),
                Some(directive) => {
                    if let Some(marker) = Marker::read(directive).filter(|_| line.starts_with(b"#")) {
                        include_depth += i32::from(marker.has("1")) - i32::from(marker.has("2"));
                        (file, number) = (marker.file.as_str().into(), marker.line.wrapping_sub(1));
                        // gcc also flags the expansion of a system macro, in the midst of the user's code.
                        in_system_header = marker.has("3") && include_depth > 0;
                        unit.headers
                            .extend((marker.has("1") && !marker.has("3")).then(|| marker.file.clone()));
                        if unit.main_file.is_empty() {
                            unit.main_file = file.clone();
                        }
                    } else if let Some(definition) = directive.strip_prefix("define ") {
                        unit.define(definition, &file);
                    } else if let Some(name) = directive.strip_prefix("undef ") {
                        is_copied = false;
                        // That is `-U`. A macro that the text undefines has been in force before.
                        if file.starts_with('<') && &*file != "<stdin>" {
                            unit.macros.0.remove(name.trim());
                        }
                    } else if let Some(text) = directive.strip_prefix("pragma") {
                        unit.add_pragma(text.trim(), here);
                    }
                }
            }
            unit.text.extend(line.iter().filter(|_| is_copied).chain(b"\n"));
            (number, offset) = (number.wrapping_add(1), offset + line.len() + 1);
        }
        unit
    }

    fn define(&mut self, definition: &str, file: &str) {
        let (name, body) = definition.split_once(' ').unwrap_or((definition, ""));
        self.macros.0.insert(name.into(), body.trim().into());
        if matches!(file, "" | "<built-in>") {
            self.predefined.0.insert(name.into(), body.trim().into());
        }
    }

    fn add_pragma(&mut self, text: &str, line: Line) {
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        match text.strip_prefix("loopwright").filter(|rest| !rest.starts_with(is_in_word)) {
            Some(steps) => self.step_pragmas.push(Pragma { line, text: steps.trim().into() }),
            None => self.pragmas.push(Pragma { line, text: text.into() }),
        }
    }

    /// The text with all but the code blanked, so that offsets stay the same.
    pub(super) fn code(&self) -> Vec<u8> {
        let mut code = vec![b'\n'; self.text.len()];
        for Line { span, .. } in &self.lines {
            code[span.clone()].copy_from_slice(&self.text[span.clone()]);
        }
        for span in &self.raw_strings {
            code[span.clone()].fill(b' ');
            code[span.start..span.start + 2].fill(b'"');
        }
        code
    }

    pub fn line(&self, at: Position) -> &Line {
        &self.lines[self.lines.partition_point(|line| line.span.start <= at.0 as usize).saturating_sub(1)]
    }

    /// The directive that says that the main file begins on the next line.
    pub fn line_directive(&self) -> String {
        let escaped = self.main_file.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        // Two question marks could begin a trigraph.
        format!("#line 1 \"{}\"\n", escaped.replace('?', "\\?"))
    }

    /// Where to insert code above all of the program's, and that code with the line markers that it needs.
    pub fn inserted_on_top(&self, code: &str) -> (usize, String) {
        // The markers before this one name the main file and the working directory.
        let lines = self.text.split_inclusive(|&byte| byte == b'\n');
        let leading = lines.take_while(|line| {
            line.starts_with(b"# ") && !line.windows(11).any(|window| window == b"\"<built-in>")
        });
        let main = self.line_directive().replace("#line", "#");
        (leading.map(<[u8]>::len).sum(), format!("# 1 \"<loopwright>\" 3\n{code}{main}"))
    }

    /// Whether the word `for`, `while` or `do` is anywhere outside the system's headers.
    pub fn may_have_loops(&self) -> bool {
        let own = self.lines.iter().filter(|line| !line.in_system_header);
        own.flat_map(|line| self.text[line.span.clone()].split(|byte| !byte.is_ascii_alphanumeric()))
            .any(|word| matches!(word, b"for" | b"while" | b"do"))
    }
}

/// Each from the start of its prefix to its closing quote. They may span lines.
fn raw_strings(text: &[u8]) -> Vec<Range<usize>> {
    let find = |from: usize, part: &[u8]| {
        Some(from + text.get(from..)?.windows(part.len()).position(|window| window == part)?)
    };
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(quote) =
        text[at..].iter().position(|byte| matches!(byte, b'"' | b'\'')).map(|skip| at + skip)
    {
        let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let letters = text[..quote].iter().rev().take_while(is_in_word).count();
        let is_raw =
            matches!(&text[quote - letters..=quote], b"R\"" | b"LR\"" | b"uR\"" | b"UR\"" | b"u8R\"");
        let end = || {
            let open = quote + text[quote..].iter().take(18).position(|&byte| byte == b'(')?;
            let closing = [b")", &text[quote + 1..open], b"\""].concat();
            Some(find(open, &closing)? + closing.len())
        };
        at = quote + 1;
        if let Some(end) = is_raw.then(end).flatten() {
            found.push(quote - letters..end);
            at = end;
            continue;
        }
        // An apostrophe in a number or a pragma has no partner, and ends with its line.
        while let Some(&byte) = text.get(at) {
            at = text.len().min(at + 1 + usize::from(byte == b'\\'));
            if byte == text[quote] || byte == b'\n' {
                break;
            }
        }
    }
    found
}

/// `# 12 "file.c" 1 3`
struct Marker<'a> {
    line: u32,
    file: String,
    flags: &'a str,
}

impl<'a> Marker<'a> {
    fn read(directive: &'a str) -> Option<Self> {
        let (line, rest) = directive.trim_start().split_once(" \"")?;
        let (quoted, flags) = rest.rsplit_once('"')?;
        Some(Self { line: line.parse().ok()?, file: unescape(quoted), flags })
    }

    fn has(&self, flag: &str) -> bool {
        self.flags.split(' ').any(|own| own == flag)
    }
}

/// Undoes the escapes of a file name: `\\`, `\"`, and clang's octal bytes.
fn unescape(quoted: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), quoted.as_bytes());
    loop {
        rest = match rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                bytes.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
        };
    }
}
