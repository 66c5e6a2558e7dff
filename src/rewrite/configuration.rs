//! Ties a file that `opt` wrote to the `-D` options that it was written for, since its constants are built in.

use std::collections::BTreeSet;

use codegen::identifiers;
use frontend_c::{Macros, Preprocessed};
use itertools::Itertools;

const COMPLAINT: &str = "this file was optimized for other -D options: run loopwright opt again";

/// Lines for the top of the file that stop the compiler if a macro that the user's text could depend on is defined
/// differently from `on_entry`, the macros that the command line gave.
pub fn configuration_check(text: &[u8], source: &Preprocessed, on_entry: &Macros) -> String {
    let headers = source.headers.iter().filter_map(|path| std::fs::read(path).ok());
    let spliced = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).replace("\\\r\n", "").replace("\\\n", "");
    let files = headers.chain([text.to_vec()]).map(spliced).collect_vec();
    let may_be_set = |name: &&str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.is_ascii() && *name != "defined"
    };
    let tests = files.iter().flat_map(|file| file.lines()).filter_map(|line| {
        let directive = line.trim_start().strip_prefix('#')?.trim_start();
        let rest = directive.split_once(|letter: char| !letter.is_ascii_alphabetic())?.1;
        (directive.starts_with("if") || directive.starts_with("elif"))
            .then(|| rest.split("/*").next()?.split("//").next())?
    });
    let (mut tested, mut pending) = (BTreeSet::new(), tests.collect_vec());
    while let Some(test) = pending.pop() {
        // A test of one macro is a test of those in its body.
        let new = identifiers(test).filter(|name| may_be_set(name) && tested.insert(*name));
        pending.extend(new.filter_map(|name| source.macros.body(name)));
    }
    // The compiler predefines these two in its GNU dialects.
    let is_given = |name: &&str| may_be_set(name) && !["linux", "unix"].contains(name) && on_entry.has(name);
    let given: BTreeSet<_> = files.iter().flat_map(|file| identifiers(file)).filter(is_given).collect();
    let absent = tested.into_iter().filter(|name| !on_entry.has(name)).map(|name| format!("defined({name})"));
    let changed = absent.chain(given.iter().map(|name| format!("!defined({name})"))).join(" || \\\n    ");
    let mut check = String::new();
    if !changed.is_empty() {
        check += &format!("#if {changed}\n#error \"{COMPLAINT}\"\n#endif\n");
    }
    if !given.is_empty() {
        check +=
            "#define loopwright_quote(text) #text\n#define loopwright_spell(text) loopwright_quote(text)\n";
    }
    for name in given {
        let body = on_entry.body(name).unwrap_or_default();
        let same = format!("!__builtin_strcmp(loopwright_spell(({name})), loopwright_spell(({body})))");
        check += &format!("__extension__ _Static_assert({same}, \"{COMPLAINT}\");\n");
    }
    check
}
