// Everything printed arrives as JSON strings, which Typst shows and never evaluates.
#let data = json(bytes(sys.inputs.document))

#let ink = rgb("1c2430")
#let soft = rgb("5a6575")
#let rule = rgb("d5dae1")
#let accent = rgb("1f5f8b")

#set document(title: data.title + ": " + data.subtitle)
// Libertinus comes with Typst. Other scripts fall back to whatever fonts the system has.
#set text(size: 9.5pt, fill: ink, font: (
  "Segoe UI", "Helvetica Neue", "Noto Sans", "Liberation Sans", "DejaVu Sans", "Libertinus Serif",
))
#set par(leading: 0.6em, spacing: 1em)
#set page(paper: "a4", margin: (x: 20mm, top: 20mm, bottom: 22mm), footer: context {
  set text(size: 8pt, fill: soft)
  [#data.title · #data.subtitle #h(1fr) #counter(page).display("1 / 1", both: true)]
})
#show heading.where(level: 1): title => block(
  width: 100%, above: 1.8em, below: 0.9em, sticky: true,
  stroke: (top: 1pt + ink), inset: (top: 10pt), text(size: 13pt, title.body),
)
#show heading.where(level: 2): set text(size: 10.5pt)
#show heading.where(level: 2): set block(above: 1.7em, below: 0.9em)
// An unbroken run, such as a long address, may wrap anywhere instead of leaving the page.
#show regex("[!-~\p{Latin}\p{Cyrillic}\p{Greek}]{32,}"): run => run.text.clusters().map(box).join()

#let small = text.with(size: 8.5pt, fill: soft)
#let right-to-left(words) = words.contains(regex("^\P{L}*[\p{Arabic}\p{Hebrew}]"))
#let prose(words, style: body => body) = block(width: 100%, {
  set text(dir: if right-to-left(words) { rtl } else { ltr })
  par(style(words))
})

// Keeps a block on one page, unless it is so tall that it could run off the end.
#let together(body, ..options) = layout(area => block(
  breakable: measure(body, width: area.width).height > 80mm,
  width: 100%,
  ..options,
  body,
))

#let styles = (bold: strong, italic: emph, struck: strike, code: text.with(font: "DejaVu Sans Mono", size: 0.9em))
#let runs(cell) = cell.map(run => run.styles.fold([#run.text], (body, name) => styles.at(name)(body))).join()
#let styled(parts) = stack(spacing: 0.7em, ..parts.map(part => if part.table {
  table(
    columns: part.rows.first().len(),
    stroke: (_, _) => (bottom: 0.5pt + rule),
    ..part.rows.join().map(runs),
  )
} else {
  let cell = part.rows.first().first()
  pad(left: calc.min(part.depth, 6) * 1em, prose(cell.map(run => run.text).join(), style: _ => runs(cell)))
}))

#let facts(part) = context {
  let rows = part.rows
  let widest = calc.max(14mm, ..rows.map(((name, _)) => measure(name).width + 1pt))
  grid(
    columns: (calc.min(widest, 70mm), 1fr),
    column-gutter: 12pt,
    row-gutter: 0.85em,
    ..rows
      .zip(part.styled)
      .map((((name, words), parts)) => (
        text(fill: soft, name),
        if name == "Marked" {
          prose(words, style: highlight.with(fill: rgb("fdf0c2"), extent: 1pt))
        } else if parts != () { styled(parts) } else { prose(words) },
      ))
      .flatten(),
  )
}

#let tabled(part) = {
  set table.cell(breakable: part.cells.flatten().any(cell => cell.len() > 1500 or cell.split("\n").len() > 20))
  together(table(
    columns: range(part.header.len()).map(at => if at in part.wide { 1fr } else { auto }),
    align: (column, _) => if column in part.figures { right } else { left },
    inset: (column, _) => (y: 5pt, left: if column == 0 { 0pt } else { 12pt }, right: 0pt),
    stroke: (_, _) => (bottom: 0.5pt + rule),
    table.header(..part.header.map(name => text(size: 8pt, fill: soft, weight: "bold", name))),
    ..part.cells.flatten(),
  ))
}

#let tick-box(done) = box(width: 11pt, height: 11pt, radius: 1.5pt, stroke: 1pt + ink, if done {
  place(curve(
    stroke: 1.5pt + accent,
    curve.move((2.2pt, 5.8pt)), curve.line((4.6pt, 8.4pt)), curve.line((9pt, 2.6pt)),
  ))
})

#let shown(part) = if part.kind == "heading" {
  heading(level: part.level, part.text)
} else if part.kind == "paragraph" and part.tone == "boxed" {
  together(fill: rgb("edf4f9"), inset: 9pt, radius: 3pt, prose(part.text))
} else if part.kind == "paragraph" {
  prose(part.text, style: if part.tone == "small" { small } else { body => body })
} else if part.kind == "facts" and part.caption != "" {
  block(above: 1.4em, together(stroke: (left: 2pt + rule), inset: (left: 10pt, y: 2pt), {
    block(sticky: true, small(part.caption))
    facts(part)
  }))
} else if part.kind == "facts" {
  facts(part)
} else if part.kind == "table" {
  tabled(part)
} else if part.kind == "check" {
  block(above: 1.5em, breakable: false, grid(
    columns: (11pt, 1fr),
    column-gutter: 9pt,
    move(dy: -2pt, tick-box(part.done)),
    { prose(part.text, style: strong); if part.evidence != "" { prose(part.evidence) } },
  ))
} else {
  block(breakable: false, {
    image(bytes(part.svg), format: "svg", width: 100%, alt: part.caption)
    block(above: 0.6em, small(part.caption))
  })
}

#block(below: 1.1em, text(size: 22pt, weight: "bold", data.title))
#block(below: 1.6em, text(size: 13pt, fill: accent, data.subtitle))

#let height-of(part) = measure(shown(part), width: 170mm).height

// The last blocks stay together until they fill some of a page, so none is left alone on a new one.
#let first-of-the-ending() = {
  let (at, height) = (data.blocks.len(), 0mm)
  while at > 0 and height < 60mm {
    at -= 1
    height += height-of(data.blocks.at(at)) + 3mm
  }
  at
}

#context {
  let ending = first-of-the-ending()
  for (at, part) in data.blocks.enumerate() {
    // A heading sticks to what follows it. Where that only introduces more, it has to stick too.
    let kinds = data.blocks.slice(calc.max(0, at - 1), calc.min(at + 2, data.blocks.len())).map(each => each.kind)
    let is-plain = part.kind == "paragraph" or (part.kind == "facts" and part.caption == "")
    let introduces = is-plain and kinds.len() == 3 and kinds.first() == "heading" and kinds.last() != "heading"
    let ends = ending <= at and at + 1 < data.blocks.len() and part.kind != "heading"
    let has-note = part.kind == "table" and data.blocks.at(at + 1, default: (:)).at("tone", default: "") == "small"
    let above = if part.kind == "check" or part.at("caption", default: "") != "" { 1.5em } else { auto }
    // A tall block that stuck would move to the next page whole, and leave this one empty.
    let sticks = introduces or ((has-note or ends) and height-of(part) < 100mm)
    if sticks { block(sticky: true, above: above, shown(part)) } else { shown(part) }
  }
}
