//! Inlines the procedures of the same file that gcc still calls from loops, so that threads can share those loops.

use std::collections::{BTreeMap, BTreeSet};

use crate::flow::Flow;
use crate::gimple::{
    Block, BlockId, Code, Function, NameId, Object, ObjectId, Operand, Phi, Reference, Statement, Step,
};

/// The most statements that a function may gain.
const MOST_STATEMENTS: usize = 12_000;

/// The `callees` have had the calls in their own loops inlined.
pub fn inline(function: &mut Function, callees: &BTreeMap<String, Function>) {
    let Some(flow) = Flow::new(function) else { return };
    let mut pending: Vec<_> =
        flow.order.iter().copied().filter(|&block| flow.innermost[block].is_some()).rev().collect();
    let mut room = MOST_STATEMENTS;
    while let Some(block) = pending.pop() {
        let callee = |statement: &Statement| {
            let Code::Call { symbol: Some(symbol), .. } = &statement.code else { return None };
            callees.get(symbol).filter(|callee| callee.size() <= room && fits(statement, callee, function))
        };
        let statements = function.blocks[block].statements.iter().enumerate();
        if let Some((nth, callee)) = statements.filter_map(|(nth, own)| Some((nth, callee(own)?))).next() {
            let known = function.blocks.len();
            room -= callee.size();
            splice(function, block, nth, callee);
            pending.extend(known..function.blocks.len());
        }
    }
}

/// A procedure without an interface may be called with other arguments than it has.
fn fits(call: &Statement, callee: &Function, caller: &Function) -> bool {
    let is_value = |own: &Operand| {
        matches!(own, Operand::Name(_) | Operand::Constant(..) | Operand::Pair(_) | Operand::Address(_))
    };
    let agrees = |(argument, parameter): (&Operand, &Option<NameId>)| {
        let types = parameter.map(|own| (caller.type_of(argument), &callee.names[own].ty));
        is_value(argument)
            && types.is_none_or(|(given, own)| given == own || given.is_pointer() && own.is_pointer())
    };
    let returned =
        callee.blocks.iter().flat_map(|block| block.statements.last()).filter(|own| own.code == Code::Return);
    let gives = |result: &Operand| {
        result.as_name().is_some()
            && returned.clone().all(|own| {
                is_value(&own.operands[0]) && callee.type_of(&own.operands[0]) == caller.type_of(result)
            })
    };
    call.operands.len() == callee.parameters.len()
        && call.operands.iter().zip(&callee.parameters).all(agrees)
        && call.result.iter().all(gives)
        && returned.count() > 0
        && callee.for_speed == caller.for_speed
        && callee.objects.iter().all(|own| own.is_automatic || !own.symbol.is_empty())
        && Flow::new(callee).is_some()
}

fn splice(function: &mut Function, block: BlockId, nth: usize, callee: &Function) {
    let (call, rest) = function.split_at(block, nth);
    let (first_name, first_block) = (function.names.len(), function.blocks.len());
    function.names.extend(callee.names.iter().cloned());
    let objects: Vec<_> = callee.objects.iter().map(|own| adopt(function, own, block, first_block)).collect();
    let strings = function.strings.len();
    function.strings.extend(callee.strings.iter().cloned());
    let arguments: BTreeMap<_, _> = callee
        .parameters
        .iter()
        .zip(&call.operands)
        .filter_map(|(own, given)| Some(((*own)?, given)))
        .collect();
    let known = stored_for_call(function, block, &arguments, callee);
    let rename = |operand: &mut Operand| {
        let forwarded = operand
            .as_memory()
            .and_then(|own| known.get(&through_parameter(own)?))
            .filter(|(ty, _)| Some(ty) == operand.as_memory().map(|own| &own.ty));
        match forwarded {
            Some((_, value)) => value.clone_into(operand),
            None => operand.rename(
                &|name| arguments.get(&name).map_or(Operand::Name(first_name + name), |&given| given.clone()),
                &objects,
            ),
        }
    };

    let mut returned = Vec::new();
    for (index, own) in callee.blocks.iter().enumerate() {
        let mut copy = Block {
            copied_from: own.copied_from.clone().or(Some((callee.symbol.clone(), index))),
            ..own.clone()
        };
        copy.successors.iter_mut().for_each(|next| *next += first_block);
        for phi in &mut copy.phis {
            phi.result += first_name;
            for (from, argument) in &mut phi.arguments {
                *from += first_block;
                rename(argument);
            }
        }
        for statement in &mut copy.statements {
            statement.operands.iter_mut().chain(&mut statement.result).for_each(rename);
            (statement.at.file, statement.at.procedure) =
                (statement.at.file + strings, statement.at.procedure + strings);
            if let Code::Switch(cases) = &mut statement.code {
                cases.iter_mut().for_each(|case| case.target += first_block);
            }
        }
        if let Some(mut exit) = copy.statements.pop_if(|own| own.code == Code::Return) {
            returned.push((first_block + index, exit.operands.remove(0)));
            copy.successors.push(rest);
        }
        function.add_block(copy);
    }
    function.blocks[block].successors.push(first_block + callee.entry);
    // Behind a PHI, the callee's names are never taken for inputs of a later loop.
    function.blocks[rest].phis.extend(call.defines().map(|result| Phi { result, arguments: returned }));
}

/// A global object is the caller's too. A local one lives for as long as the call.
fn adopt(function: &mut Function, object: &Object, call: BlockId, first_block: BlockId) -> ObjectId {
    let known = function.objects.iter().position(|own| !object.is_automatic && own.symbol == object.symbol);
    known.unwrap_or_else(|| {
        let scope = object.is_automatic.then(|| object.scope.map_or(call, |own| own + first_block));
        function.objects.push(Object { scope, ..object.clone() });
        function.objects.len() - 1
    })
}

/// The bytes from a reference's base, if that is a constant.
fn fixed_offset(steps: &[Step]) -> Option<i64> {
    let offset = |step: &Step| match step {
        Step::Object(_) => Some(0),
        Step::Pointee { offset, .. } => Some(*offset),
        Step::Field(field) => Some(field.offset),
        Step::Index { index, first, step, .. } => Some((index.as_integer()? - first) * step),
        _ => None,
    };
    steps.iter().map(offset).sum()
}

fn through_parameter(reference: &Reference) -> Option<(NameId, i64)> {
    let Step::Pointee { pointer: Operand::Name(parameter), .. } = reference.steps[0] else { return None };
    Some((parameter, fixed_offset(&reference.steps)?))
}

/// Store-to-load forwarding for the descriptors, constants and copies of values that the caller has just made. Gives the
/// type and the value at each offset of each parameter.
fn stored_for_call(
    function: &Function,
    block: BlockId,
    arguments: &BTreeMap<NameId, &Operand>,
    callee: &Function,
) -> BTreeMap<(NameId, i64), (crate::gimple::Ty, Operand)> {
    let mut known = BTreeMap::new();
    for (&parameter, argument) in arguments.iter().filter(|(own, _)| is_only_read(callee, **own)) {
        let object = match argument {
            Operand::Address(Reference { steps, ty, .. }) => match &steps[..] {
                [Step::Constant(value)] => {
                    known.insert((parameter, 0), (ty.clone(), value.clone()));
                    continue;
                }
                [Step::Object(object)] if function.objects[*object].is_temporary() => *object,
                _ => continue,
            },
            _ => continue,
        };
        let mut seen = BTreeSet::new();
        for statement in function.blocks[block]
            .statements
            .iter()
            .rev()
            .take_while(|own| own.code == Code::Copy || own.is_pure())
            .filter(|own| own.result.as_ref().and_then(Operand::object) == Some(object))
        {
            let Some((target, offset)) =
                statement.stores().and_then(|own| Some((own, fixed_offset(&own.steps)?)))
            else {
                break;
            };
            let is_plain = statement.code == Code::Copy
                && !matches!(statement.operands[0], Operand::Memory(_) | Operand::Zeros | Operand::Other);
            if seen.insert(offset) && is_plain {
                known.insert((parameter, offset), (target.ty.clone(), statement.operands[0].clone()));
            }
        }
    }
    known
}

/// Whether a parameter is used for nothing but loads through it.
fn is_only_read(callee: &Function, parameter: NameId) -> bool {
    let name = Operand::Name(parameter);
    callee.blocks.iter().all(|block| {
        block.phis.iter().flat_map(|phi| &phi.arguments).all(|(_, own)| !own.parts().contains(&&name))
            && block.statements.iter().all(|own| {
                own.loads().is_some() && own.defines().is_some()
                    || matches!(own.code, Code::Branch(_))
                    || own.parts().all(|part| *part != name)
            })
    })
}
