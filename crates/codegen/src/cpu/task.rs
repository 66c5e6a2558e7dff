//! Prints a task as a function of its own, and the call that hands it to the pool in `runtime/`.
//!
//! The pool reaches it through a second function, which takes its arguments out of a struct. As parameters, the
//! pointers are `restrict` again.

use itertools::Itertools;
use vector::{Name, Parallel};

use super::print::Printer;
use super::writer::Writer;
use crate::c::{Expr, Record, Stmt, Variable};

/// What the pool gives each call, as `lw_task` has it after the struct.
pub const OF_CHUNK: [(&str, &str); 5] =
    [("long", "first"), ("long", "last"), ("long", "part"), ("long", "slot"), ("long *", "turn")];

pub fn spawn(printer: &mut Printer, parallel: &Parallel) -> Stmt {
    let (name, takes, captures) = define(printer, parallel);
    let call = |of_chunk: [Expr; 5], captured: Vec<Expr>| {
        let taken = of_chunk.into_iter().zip(takes).filter_map(|(argument, takes)| takes.then_some(argument));
        Stmt::from(Expr::call(&name, taken.chain(captured)))
    };
    let argument = |&(name, by_reference): &(Name, bool)| {
        if by_reference { printer.c.word(name).address() } else { printer.c.word(name) }
    };
    let captured = parallel.captures.iter().map(argument).collect_vec();

    let (adapter, record) = (format!("{name}_chunk"), format!("{name}_arguments"));
    let members = captures.iter().map(|member| Expr::Word(format!("shared->{}", member.name)));
    let mut body = vec![call(OF_CHUNK.map(|(_, name)| Expr::word(name)), members.collect())];
    let mut closure = 0.into();
    if !captures.is_empty() {
        let pointer = format!("const {record} *");
        body.insert(0, Stmt::define(&pointer, "shared", Expr::word("arguments").cast(&pointer)));
        closure = Expr::Compound(record.clone(), captured.clone()).address();
        let members = captures.iter().map(Variable::unrestricted).collect();
        printer.definitions.records.push(Record {
            comment: "What the threads of a loop share.",
            name: record,
            members,
        });
    }
    let parameters =
        [("const void *", "arguments")].into_iter().chain(OF_CHUNK).map(|(ty, name)| Variable::new(ty, name));
    printer.definitions.add(
        "The same, as the pool calls it.",
        "static void",
        &adapter,
        parameters.collect(),
        body,
    );

    let [first, last, chunk, work, bytes] = parallel.arguments.each_ref().map(|value| printer.value(value));
    let whole = call([first.clone(), last.clone(), 0.into(), 0.into(), 0.into()], captured);
    let threads = printer
        .kernel
        .threads
        .map_or(Expr::Word(printer.c.support.name("most_threads")), |var| printer.c.word(var));
    let arguments = [
        Expr::Word(adapter),
        closure,
        first,
        last,
        chunk.clone(),
        work,
        bytes,
        threads,
        parallel.is_pipeline.into(),
    ];
    Stmt::If(chunk, vec![printer.c.runtime("share", arguments).into()], vec![whole])
}

/// Gives its name, which of [`OF_CHUNK`] it takes, and its other parameters.
fn define(
    Printer { c, kernel, definitions, .. }: &mut Printer,
    parallel: &Parallel,
) -> (String, [bool; 5], Vec<Variable>) {
    let c = &mut Writer::new(c.nest, c.support, c.written);
    let mut captures = Vec::new();
    for &(name, by_reference) in &parallel.captures {
        c.by_reference.extend(name.as_array().filter(|_| by_reference));
        // The slabs lie in one block, and the threads' shares in one slab.
        let is_slab = kernel.slabs.iter().any(|slab| name == slab.memory.into());
        captures.push(if is_slab { c.parameter(name).unrestricted() } else { c.parameter(name) });
    }
    let (used, [.., part, slot]) = (kernel.mentioned(&parallel.task.body), parallel.parameters);
    let takes = [true, true, used.contains(&part.into()), used.contains(&slot.into()), parallel.is_pipeline];
    let own = parallel.parameters.map(|var| c.parameter(var));
    let turn = Variable::new("long *", c.fresh("turn"));

    let mut body = vec![c.runtime("has_effects", []).into()];
    let shared = captures.iter().filter(|capture| parallel.is_pipeline && capture.is_restricted());
    body.extend(shared.map(|capture| Stmt::from(c.runtime("expose", [Expr::word(&capture.name)]))));
    body.extend(
        Printer { c, kernel, definitions, turn: Some(Expr::word(&turn.name)) }.block(&parallel.task.body),
    );

    let taken =
        own.into_iter().chain([turn]).zip(takes).filter_map(|(parameter, takes)| takes.then_some(parameter));
    let name = definitions.next_task();
    let comment = format!("One thread's part of the loop over {}.", kernel.nest.vars[parallel.counter].name);
    definitions.add_loops(
        &comment,
        (&c.support.cpu, parallel.task.host),
        &name,
        taken.chain(captures.clone()).collect(),
        body,
    );
    (name, takes, captures)
}
