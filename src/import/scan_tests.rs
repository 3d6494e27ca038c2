//! The scan, with the real table of operations.

use tosac_text::*;

use super::OPERATIONS;

fn scanned(text: &str) -> Scanned {
    scan(text, Blobs::new(), OPERATIONS, &|_| {}).unwrap()
}

fn refusal(text: &str) -> Error {
    scan(text, Blobs::new(), OPERATIONS, &|_| {}).err().expect("it is refused")
}

#[test]
fn newer_attributes_become_a_dictionary() {
    for (newer, wanted) in [
        ("tosa.concat %a, %b#1 axis(0) :", r#""tosa.concat"( %a, %b#1) {axis = 0 : i32} :"#),
        (
            "tosa.argmax %a axis(1) nan_mode<IGNORE> {tag} :",
            r#""tosa.argmax"( %a) {axis = 1 : i32, nan_mode = #tosa.nan_mode<IGNORE> ,tag} :"#,
        ),
        (
            "tosa.transpose %a perms([1, 0]) {} :",
            r#""tosa.transpose"( %a) {perms = array<i32: 1, 0> } :"#,
        ),
        ("tosa.transpose %a perms([]) :", r#""tosa.transpose"( %a) {perms = array<i32>} :"#),
        (
            "tosa.resize %a mode<BILINEAR> :",
            r#""tosa.resize"( %a) {mode = #tosa.resize_mode<BILINEAR>} :"#,
        ),
        ("tosa.const values(#w) :", r#""tosa.const"() {values = #w} :"#),
        (r#""tosa.cast"(%a) <{input_unsigned = false}> :"#, r#""tosa.cast"(%a) :"#),
        ("tosa.concat %a {axis = 0 : i32} :", "tosa.concat %a {axis = 0 : i32} :"),
    ] {
        assert_eq!(scanned(newer).text, wanted);
    }
}

#[test]
fn places_lead_back_through_every_change() {
    let digits = "AB".repeat(300);
    let text = format!(
        "%a = tosa.const values(dense<\"0x{digits}\"> : !first) : !second loc(fused[\n\
         \"x\"]) tosa.max_pool2d %third kernel([4444, 1]) nan_mode<FIFTH> : !sixth"
    );
    let Scanned { text: changed, shifts, .. } = scanned(&text);
    let position = |text: &str, part| Position::of(text.as_bytes(), text.find(part).unwrap());
    for part in ["tosa.const", "!first", "!second", "tosa.max", "%third", "4444", "FIFTH", "!sixth"]
    {
        assert_eq!(shifts.restore(position(&changed, part)), position(&text, part), "{part}");
    }
}

#[test]
fn only_long_data_and_byte_wide_booleans_are_lifted() {
    let lifted = |digits: &str, ty: &str| {
        scanned(&format!("dense<\"0x{digits}\"> : tensor<{ty}>")).blobs.len() == 1
    };
    assert!(lifted(&"01".repeat(256), "256xi8") && lifted("010001", "3xi1"));
    assert!(
        !lifted("010001", "3xi8")
            && !lifted("05", "3xi1")
            && !lifted(&"01".repeat(256), "32xindex")
    );
}

#[test]
fn only_the_builtin_dialect_names_weights() {
    let text = r#"{-# dialect_resources: {builtin: {"\C3\A9": "0x0400000001"}},
                      external_resources: {builtin: {"é": "0x0400000002"}} #-}"#;
    assert_eq!(*scanned(text).blobs["é"].data, [1]);
}

#[test]
fn no_bracket_hides_from_the_limit() {
    for level in [
        "[",
        "[affine_set<(d) : (d >= 0)>, ",
        "[// ]\r",
        "[\"]\", ",
        "[() -> (), ",
        "[#a.b<c://>, ",
    ] {
        assert_eq!(refusal(&level.repeat(201)).kind, ErrorKind::OverLimit, "{level}");
        assert!(scan(&level.repeat(190), Blobs::new(), OPERATIONS, &|_| {}).is_ok(), "{level}");
    }
}

#[test]
fn keys_are_not_taken_for_operations() {
    let text = r#"module attributes {a.b, c.d = #e.f<{g.h i}>, j.k} { l.m @"n.o"(%p) "q.r"() }
                  {-# dialect_resources: {builtin: {s.t: "0x04000000"}} #-}"#;
    let names: Vec<_> = scanned(text).clues.mentions.into_iter().map(|each| each.name).collect();
    assert_eq!(names, ["l.m", "q.r"]);
}

#[test]
fn an_excerpt_counts_characters_and_cells() {
    let line = format!("{}\"模型\" here {}\r\n", "é".repeat(50), "é".repeat(50));
    let position = Position::of(line.as_bytes(), line.find("here").unwrap());
    let wanted = format!("...{}\"模型\" here {}...", "é".repeat(25), "é".repeat(28));
    assert_eq!(
        excerpt(line.as_bytes(), position),
        Some(Excerpt { text: wanted, indent: 35, column: 56 })
    );
}

#[test]
fn a_negative_axis_of_a_concatenation_is_refused_in_every_spelling() {
    let aliases = "#n = -1 : i64 #all = {dim = #n} ";
    for form in [
        "tensor.concat dim(-1) %a",
        "tensor.concat dim(#n) %a",
        "tensor.concat dim(18446744073709551615) %a",
        r#""tensor.concat"(%a) <{dim = -7 : i64}>"#,
        r#""tensor.concat"(%a) {"dim" = 0x8000000000000000}"#,
        r#""tensor.concat"(%a) <#all>"#,
    ] {
        assert!(refusal(&format!("{aliases}{form} :")).message.contains("no such axis"), "{form}");
    }
    scanned("tensor.concat dim(1) %a {my.dim = -1} : t\ntensor.empty() {dim = -1}");
}
