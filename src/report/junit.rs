//! A gate's checks as JUnit XML.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::checks::Check;
use super::gate::Outcome;

/// Each file has it, by which `--junit` knows its own.
pub(crate) const JUNIT_MARK: &str = r#"<testsuites name="peerbench""#;

/// XML has no way to write most control characters.
fn legal(text: &str) -> String {
    text.replace(|it: char| it.is_control() && it != '\n' || ['\u{fffe}', '\u{ffff}'].contains(&it), " ")
}

/// What is not met is a failure, and what is undecided an error. Each of those has the `evidence` for its subject.
pub(crate) fn junit(name: &str, checks: &[Check], evidence: impl Fn(&str) -> String) -> io::Result<Vec<u8>> {
    let count = |outcome| checks.iter().filter(|check| check.outcome == outcome).count().to_string();
    let counts = [
        ("tests", checks.len().to_string()),
        ("failures", count(Outcome::NotMet)),
        ("errors", count(Outcome::Undecided)),
    ];
    let counts = || counts.iter().map(|(key, count)| (*key, count.as_str()));
    let case = |xml: &mut Writer<Vec<u8>>, check: &Check| {
        let names = [("classname", legal(&check.subject)), ("name", legal(&check.name))];
        let case = xml
            .create_element("testcase")
            .with_attributes(names.iter().map(|(key, name)| (*key, name.as_str())));
        let kind = match check.outcome {
            Outcome::Met => return case.write_empty().map(drop),
            Outcome::NotMet => "failure",
            Outcome::Undecided => "error",
        };
        let (reason, evidence) = (legal(&check.reason), legal(&evidence(&check.subject)));
        let inside = |xml: &mut Writer<Vec<u8>>| {
            let text = BytesText::new(&format!("{reason}\n{evidence}")).into_owned();
            xml.create_element(kind)
                .with_attribute(("message", reason.as_str()))
                .write_text_content(text)
                .map(drop)
        };
        case.write_inner_content(inside).map(drop)
    };
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let all =
        xml.create_element("testsuites").with_attribute(("name", "peerbench")).with_attributes(counts());
    all.write_inner_content(|xml| {
        let suite = xml
            .create_element("testsuite")
            .with_attribute(("name", legal(name).as_str()))
            .with_attributes(counts());
        suite.write_inner_content(|xml| checks.iter().try_for_each(|check| case(xml, check))).map(drop)
    })?;
    Ok([xml.into_inner(), b"\n".into()].concat())
}
