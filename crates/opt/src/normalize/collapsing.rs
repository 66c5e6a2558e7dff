//! Loop collapsing: merges a loop over pixels with the loop over their interleaved channels, if it treats all
//! channels alike. The accesses then have unit stride.
//! ```text
//! for x in 0..n { for c in 0..3 { a[3 * x + c] } }   becomes   for x in 0..3 * n { a[x] }
//! ```

use ir::{Affine, ArrayKind, Condition, Expr, Loop, Nest, Node, walk, walk_mut};

use super::edit::{change_loops, is_regular, tests_only_counter, with_body};

/// More channels than this fill a vector by themselves.
const MAX_CHANNELS: i64 = 7;

pub fn collapse_loops(nest: &mut Nest) {
    with_body(nest, |nest, body| {
        change_loops(body, |pixels| {
            let Some(merged) = merged(nest, pixels) else { return };
            let inner = pixels.body[0].as_loop().map(|channels| channels.counter);
            for array in nest.arrays.ids() {
                if let ArrayKind::Private { counters } = &mut nest.arrays[array].kind {
                    counters.retain(|&counter| Some(counter) != inner);
                }
            }
            *pixels = merged;
        })
    });
}

fn merged(nest: &Nest, pixels: &Loop) -> Option<Loop> {
    let [Node::Loop(channels)] = &pixels.body[..] else { return None };
    let is_plain = |own: &Loop| is_regular(nest, own) && tests_only_counter(own);
    let count = channels.trips()?.as_constant().filter(|count| (2..=MAX_CHANNELS).contains(count))?;
    if !is_plain(pixels) || !is_plain(channels) || channels.bounds().0.as_constant() != Some(0) {
        return None;
    }
    // The outer counter now counts elements, and the inner one stands in for the pixel. That cancels if the two
    // appeared only as `count * pixel + channel`.
    let (element, pixel) = (pixels.counter, channels.counter);
    let renamed = |var| match var {
        _ if var == pixels.counter => Some(pixel.into()),
        _ if var == channels.counter => Some(Affine::from(element) - Affine::from(pixel) * count),
        _ => None,
    };
    let mut body = channels.body.clone();
    walk_mut(&mut body, &mut |node| {
        node.inputs_mut().into_iter().for_each(|input| input.substitute(&renamed));
        node.rewrite_accesses(&mut |access| {
            let counters = nest.arrays[access.array].private_counters().unwrap_or_default();
            if let Some(place) = counters.iter().position(|&own| own == channels.counter) {
                access.subscripts.splice(place - 1..=place, [Expr::index(element)]);
            }
        });
    });
    let is_free_of_pixel = walk(&body).flat_map(Node::inputs).all(|input| !input.mentions(pixel));
    let condition = Condition::less(element, (pixels.limit()? + 1) * count);
    let (start, condition) = (Expr::index(pixels.bounds().0.clone() * count), Expr::test(condition));
    is_free_of_pixel.then(|| Loop { start, condition, body, ..pixels.header() })
}
