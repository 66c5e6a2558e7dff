//! Loads a cell's earlier neighbours whichever of them a `?:` then takes, as in a table of edit distances.
//!
//! They lie between the start of the array and the cell that is stored, so they exist. Loaded always, they can
//! be handed from lane to lane.

use itertools::Itertools;

use crate::ir::{Access, Addressing, Affine, Assign, Assumption, Condition, Expr, Nest, Node, VarId};

pub fn load_neighbours(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    block(nest, &mut body, &[], &Condition::TRUE);
    nest.body = body;
}

fn block(nest: &mut Nest, nodes: &mut Vec<Node>, around: &[VarId], domain: &Condition) {
    for mut node in std::mem::take(nodes) {
        match &mut node {
            Node::Assign(assign) => {
                nodes.extend(loads_ahead(nest, assign, around, domain).into_iter().map(Node::Assign))
            }
            Node::Loop(it) if it.is_irregular() => {}
            Node::Loop(it) => {
                let inside = domain.clone() & it.iterations();
                block(nest, &mut it.body, &[around, &[it.counter]].concat(), &inside);
            }
            Node::If { condition, then, otherwise, .. } => {
                let test = condition.as_test().expect("the branch is canonical");
                block(nest, then, around, &(domain.clone() & test.clone()));
                block(nest, otherwise, around, &(domain.clone() & !test.clone()));
            }
            Node::Unreachable(_) => {}
        }
        nodes.push(node);
    }
}

fn loads_ahead(nest: &mut Nest, assign: &mut Assign, around: &[VarId], domain: &Condition) -> Vec<Assign> {
    let (target, array) = (assign.target.clone(), &nest.arrays[assign.target.array]);
    let is_table = array.is_memory() && target.subscripts.len() == 2 && assign.guard.is_none();
    let has_rows =
        [Addressing::Direct, Addressing::Recovered { offset: 0.into() }].contains(&array.addressing);
    let Some(cell) = target.indices().filter(|_| is_table && has_rows) else { return vec![] };
    let is_earlier = |load: &Access| {
        let is_before = |(own, stored): (Affine, _)| matches!((own - stored).as_constant(), Some(-2..=0));
        load.array == target.array
            && load.indices().is_some_and(|own| own.into_iter().zip(&cell).all(is_before))
    };
    let references = assign.references(&Condition::TRUE);
    let is_sure = |load: &Access| references.iter().any(|it| it.access == *load && it.certain);
    let by_data = references.iter().filter(|it| it.domain == Condition::TRUE && !is_sure(&it.access));
    let wanted = by_data.map(|it| it.access.clone()).filter(is_earlier).unique().collect_vec();

    let mut ahead = Vec::new();
    for load in wanted {
        let row = load.subscripts[0].as_index().expect("it is affine");
        let description = format!("{} is not negative", row.show(&nest.names()));
        nest.assumptions.push(Assumption {
            within: domain.clone(),
            holds: Condition::at_most(0, row),
            description,
            at: load.at,
        });
        let copy = Access {
            array: nest.add_private("neighbour", nest.arrays[load.array].element, around.to_vec()),
            subscripts: around.iter().map(|&it| Expr::index(it)).collect(),
            at: load.at,
        };
        assign.value.replace(&|part| (part.as_load() == Some(&load)).then(|| nest.load(copy.clone())));
        ahead.push(Assign::new(copy, nest.load(load)));
    }
    ahead
}
