//! From assembly as people type it to a program. One pass places the labels and the data, and a
//! second reads the instructions.

mod encode;
mod layout;
mod lines;
mod mnemonics;
mod operands;

use std::collections::BTreeMap;

use super::instruction::{F, Format, Instruction, Precision, R};
use super::{Fault, Program, Register};
use lines::Statement;
use mnemonics::Form;
pub use operands::numbered_register;

#[derive(Default)]
struct Assembler {
    program: Program,
    /// The index of the instruction at each.
    labels: BTreeMap<String, usize>,
    /// Those that were given, and those for which `.param` has a default.
    parameters: BTreeMap<String, i64>,
    /// A program with no data of its own gets a seeded array for each name that it does not define.
    is_fragment: bool,
    /// The registers that no further symbolic name can have.
    taken: Vec<Register>,
    numbers: BTreeMap<String, usize>,
}

/// `parameters` are values for names in lower case. `n`, the length, is `length` unless the text defines it.
pub fn assemble(text: &str, length: u64, parameters: &BTreeMap<String, i64>) -> Result<Program, Fault> {
    let program = Program { length, ..Program::default() };
    let mut assembler = Assembler { program, parameters: parameters.clone(), ..Assembler::default() };
    let code = assembler.lay_out(lines::items(text))?;
    assembler.is_fragment = assembler.program.arrays.is_empty();
    assembler.taken = numbered(&code);
    assembler.program.precision = precision(code.iter().map(|(_, form)| *form));
    for (statement, form) in code {
        let instruction = assembler.encode(&statement, form)?;
        assembler.program.instructions.push(instruction);
    }
    assembler.program.finish_seeded();
    Ok(assembler.program)
}

/// R0, and the registers that the text names by number.
fn numbered(code: &[(Statement, Form)]) -> Vec<Register> {
    let mut taken = vec![Register::Integer(R(0))];
    for (statement, form) in code {
        let is_simd = matches!(form, Form::Like(example) if example.format() == Some(Format::Simd));
        let words = statement.whole.text.split(|letter: char| !letter.is_alphanumeric());
        for register in words.filter_map(numbered_register) {
            match register {
                Register::Float(F(first)) if is_simd => {
                    taken.extend((first..first + 4).map(F).map(Register::Float))
                }
                _ => taken.push(register),
            }
        }
    }
    taken
}

/// The textbook's `LV` has no suffix, so a program that computes only in singles is taken to load singles.
fn precision(forms: impl Iterator<Item = Form> + Clone) -> Precision {
    use Instruction::{CompareVector, Float, LoadFloat, Vector};
    let of_vectors = forms.clone().filter_map(|form| match form {
        Form::Like(Vector { precision, .. } | CompareVector { precision, .. }) => Some(precision),
        _ => None,
    });
    let of_scalars = forms.filter_map(|form| match form {
        Form::Like(Float { format, .. } | LoadFloat { format, .. }) => Some(format.precision()),
        _ => None,
    });
    let widest = |precision: &Precision| precision.bytes();
    of_vectors.max_by_key(widest).or(of_scalars.max_by_key(widest)).unwrap_or_default()
}
