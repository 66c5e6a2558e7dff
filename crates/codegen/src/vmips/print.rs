//! The one place where code and data become text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::iter::repeat;

use itertools::Itertools;
use sim::vmips::Spelling;
use sim::vmips::instruction::{Instruction, Precision};

use super::code::{Code, Label, Line};
use super::data::{Data, Definition};
use super::{HEAP, Job, Quote};

const INDENT: usize = 8;
const NOTE_COLUMN: usize = 30;
const VALUES_IN_A_LINE: usize = 8;

pub fn print(Job { function, file, quote, .. }: &Job, data: &Data, code: &Code) -> String {
    let mut text = String::new();
    let heading = format!("The function `{}` of {file}, compiled by Loopwright for VMIPS.", function.name);
    comment(&mut text, 0, &heading);
    comment(&mut text, 0, "`loopwright sim` runs it, and `--param NAME=VALUE` overrules a `.param`.");
    line(&mut text, "", ".data");
    data.definitions.iter().for_each(|(label, definition)| define(&mut text, label, definition));
    if code.ops().any(|op| op.name.as_deref() == Some(HEAP)) {
        define(&mut text, HEAP, &Definition::Space(0));
    }
    text.push('\n');
    line(&mut text, "", ".text");
    instructions(&mut text, code, quote);
    text
}

fn line(text: &mut String, label: &str, body: &str) {
    let label = if label.is_empty() { String::new() } else { format!("{label}:") };
    let _ = writeln!(text, "{label:<width$} {body}", width = INDENT - 1);
}

fn comment(text: &mut String, indent: usize, words: &str) {
    let _ = writeln!(text, "{:indent$}; {}", "", one_line(words));
}

/// The user's text must not end the comment that it stands in.
fn one_line(words: &str) -> String {
    words.split_whitespace().join(" ")
}

fn define(text: &mut String, label: &str, definition: &Definition) {
    match *definition {
        Definition::Parameter(value) => line(text, "", &format!(".param   {label},{value}")),
        Definition::Seeded(datum, count) => line(text, label, &format!(".seeded  {},{count}", kind(datum))),
        Definition::Space(bytes) => line(text, label, &format!(".space   {bytes}")),
        Definition::Vector => line(text, label, ".space   8*mvl"),
        Definition::Values(datum, ref values, zeros) => {
            // The members of a struct may be wider than the one that it is written in.
            if values.len() > 1 && datum.bytes() < 8 {
                line(text, "", ".align   3");
            }
            for (nth, row) in values.chunks(VALUES_IN_A_LINE).enumerate() {
                let row = row.iter().map(|&bits| datum.value(bits)).join(",");
                line(text, if nth == 0 { label } else { "" }, &format!(".{:<7} {row}", kind(datum)));
            }
            if zeros > 0 {
                define(text, "", &Definition::Space(zeros));
            }
        }
    }
}

fn kind(datum: sim::Type) -> &'static str {
    let names = ["double", "float", "dword", "word", "half", "byte"];
    names.into_iter().find(|name| sim::Type::of_directive(name) == Some(datum)).expect("each has a directive")
}

fn instructions(text: &mut String, code: &Code, quote: Quote) {
    let numbers = label_numbers(code);
    let single = format!(".{}", Precision::Single);
    let says_double = code.ops().any(|op| op.instruction.mnemonic().ends_with(&single));
    let (mut label, mut quoted) = (String::new(), BTreeSet::new());
    for own in &code.lines {
        let op = match own {
            Line::Op(op) => op,
            Line::Label(own) => {
                label = format!("L{}", numbers[own]);
                continue;
            }
            Line::Comment(words) => {
                comment(text, INDENT, words);
                quoted.clear();
                continue;
            }
        };
        if let Some((number, words)) = op.at.map(quote).filter(|quotation| quoted.insert(quotation.clone())) {
            comment(text, INDENT, &format!("{number}: {words}"));
        }
        let mut instruction = op.instruction;
        if let Instruction::Branch { target, .. }
        | Instruction::BranchOnCondition { target, .. }
        | Instruction::Jump { target } = &mut instruction
        {
            *target = numbers[target];
        }
        let spelled = instruction.spell(Spelling { name: op.name.as_deref(), says_double });
        let noted =
            op.note.iter().fold(spelled, |body, note| format!("{body:<NOTE_COLUMN$} ; {}", one_line(note)));
        line(text, &std::mem::take(&mut label), &noted);
    }
}

/// From one up. The labels of one instruction share a number.
fn label_numbers(code: &Code) -> BTreeMap<Label, usize> {
    let between = code.lines.split(|line| line.op().is_some());
    let labelled = between.filter(|lines| lines.iter().any(|line| line.label().is_some())).zip(1..);
    labelled.flat_map(|(lines, number)| lines.iter().filter_map(Line::label).zip(repeat(number))).collect()
}
