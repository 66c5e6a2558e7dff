//! Ties a file that `opt` wrote to the `-D` options that it was written for, since its constants are built in.

use std::collections::BTreeSet;

use codegen::identifiers;
use frontend_c::{Macros, Preprocessed};
use itertools::Itertools;

const COMPLAINT: &str = "this file was optimized for other -D options: run loopwright opt again";

/// Lines for the top of the file that stop the compiler if a macro that the user's text could depend on
/// stands otherwise than it did `on_entry`.
pub fn configuration_check(text: &[u8], source: &Preprocessed, on_entry: &Macros) -> String {
    let headers = source.headers.iter().filter_map(|path| std::fs::read(path).ok());
    let files = headers
        .chain([text.to_vec()])
        .map(|bytes| String::from_utf8_lossy(&bytes).replace("\\\r\n", "").replace("\\\n", ""))
        .collect_vec();
    let is_free = |name: &&str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.is_ascii() && *name != "defined"
    };
    let tests = files.iter().flat_map(|file| file.lines()).filter_map(|line| {
        let directive = line.trim_start().strip_prefix('#')?.trim_start();
        let rest = directive.split_once(|letter: char| !letter.is_ascii_alphabetic())?.1;
        (directive.starts_with("if") || directive.starts_with("elif"))
            .then(|| rest.split("/*").next()?.split("//").next())?
    });
    let mut tested: BTreeSet<_> = tests.flat_map(identifiers).filter(is_free).collect();
    // A test of one macro is a test of those in its body.
    while let Some(more) = tested
        .iter()
        .filter_map(|name| source.macros.body(name))
        .flat_map(identifiers)
        .filter(is_free)
        .find(|it| !tested.contains(it))
    {
        tested.insert(more);
    }
    // The compiler predefines these two in its GNU dialects.
    let given = files
        .iter()
        .flat_map(|file| identifiers(file))
        .filter(|name| is_free(name) && !["linux", "unix"].contains(name));
    let given: BTreeSet<_> = given.filter(|name| on_entry.has(name)).collect();
    let absent = tested.into_iter().filter(|name| !on_entry.has(name)).map(|name| format!("defined({name})"));
    let changed = absent.chain(given.iter().map(|name| format!("!defined({name})"))).join(" || \\\n    ");
    let mut lines = Vec::from_iter(
        (!changed.is_empty()).then(|| format!("#if {changed}\n#error \"{COMPLAINT}\"\n#endif\n")),
    );
    if !given.is_empty() {
        lines.push(
            "#define loopwright_quote(text) #text\n#define loopwright_spell(text) loopwright_quote(text)\n"
                .into(),
        );
        for name in given {
            let same = format!(
                "!__builtin_strcmp(loopwright_spell(({name})), loopwright_spell(({})))",
                on_entry.body(name).unwrap_or_default()
            );
            lines.push(format!("__extension__ _Static_assert({same}, \"{COMPLAINT}\");\n"));
        }
    }
    lines.concat()
}
