// Everything printed arrives as JSON strings, which Typst shows and never evaluates.
#let data = json(bytes(sys.inputs.checklist))

#let ink = rgb("1c2430")
#let soft = rgb("5a6575")
#let rule = rgb("d5dae1")
#let accent = rgb("1f5f8b")
#let harm-colour = (serious: rgb("b3261e"), moderate: rgb("8f5a00"), minor: soft)

#set document(title: "Fix checklist: " + data.workspace)
// Libertinus comes with Typst. Other scripts fall back to whatever fonts the system has.
#set text(size: 9.5pt, fill: ink, font: (
  "Segoe UI", "Helvetica Neue", "Noto Sans", "Liberation Sans", "DejaVu Sans", "Libertinus Serif",
))
#set par(leading: 0.6em, spacing: 0.9em)
#set page(paper: "a4", margin: (x: 20mm, top: 20mm, bottom: 22mm), footer: context {
  set text(size: 8pt, fill: soft)
  [Fix checklist · #data.workspace #h(1fr) #counter(page).display("1 / 1", both: true)]
})
#show heading: set text(size: 13pt)
// An unbroken run, such as a long address, may wrap anywhere instead of leaving the page.
#show regex("[!-~\p{Latin}\p{Cyrillic}\p{Greek}]{40,}"): run => run.text.clusters().map(box).join()

#let right-to-left(words) = words.contains(regex("^\P{L}*[\p{Arabic}\p{Hebrew}]"))
#let prose(words, style: body => body) = block(width: 100%, {
  set text(dir: if right-to-left(words) { rtl } else { ltr })
  par(style(words))
})
#let labelled(rows) = grid(
  columns: (19mm, 1fr),
  row-gutter: 0.85em,
  ..rows
    .map(((name, words)) => (
      text(fill: soft, name),
      if name == "Marked" {
        prose(words, style: highlight.with(fill: rgb("fdf0c2"), extent: 1pt))
      } else { prose(words) },
    ))
    .flatten(),
)
#let tinted = block.with(width: 100%, fill: rgb("edf4f9"), inset: 9pt, radius: 3pt)

// Keeps a block on one page, unless it is so tall that it could run off the end.
#let together(body, ..options) = layout(area => block(
  breakable: measure(body, width: area.width).height > 80mm,
  width: 100%,
  ..options,
  body,
))

#let overview = table(
  columns: (1fr,) + (auto,) * (data.severities.len() + 1),
  align: (column, _) => if column == 0 { left } else { right },
  inset: (column, _) => (y: 5pt, left: if column == 0 { 0pt } else { 14pt }, right: 0pt),
  stroke: (_, _) => (bottom: 0.5pt + rule),
  table.header(..("most harmful first", ..data.severities, "findings").map(name => text(
    size: 8pt, fill: soft, weight: "bold", upper(name.first()) + name.slice(1),
  ))),
  ..data.tags
    .enumerate(start: 1)
    .map(((number, item)) => ([#number. #item.tag], ..item.by_severity, strong(item.count)))
    .flatten(),
)

#let example(quoted) = together(stroke: (left: 2pt + rule), inset: (left: 10pt, y: 2pt), {
  block(sticky: true, text(size: 8pt, fill: soft)[
    Conversation #quoted.conversation, #quoted.turns · #quoted.source ·
    #text(fill: harm-colour.at(quoted.severity), weight: "bold", quoted.severity)
  ])
  labelled(quoted.parts)
})

#let section(number, item) = {
  block(above: 2.4em, sticky: true, together(stroke: (top: 1pt + ink), inset: (top: 11pt), {
    grid(
      columns: (auto, 1fr, auto),
      column-gutter: 8pt,
      align: horizon,
      square(size: 11pt, radius: 1.5pt, stroke: 1pt + ink),
      heading[#number. #item.tag],
      block(width: 50mm, align(right, text(fill: soft, item.group))),
    )
    par(text(fill: soft, item.tally + if item.harm != "" { ": " + item.harm }))
    if item.definition != "" { prose(item.definition) }
    tinted({
      block(below: 0.7em, text(size: 8pt, fill: accent, weight: "bold")[Suggested fix])
      prose(item.fix)
    })
  }))
  for quoted in item.examples { block(above: 1.4em, example(quoted)) }
  if item.more != "" { block(above: 1.2em, text(size: 8pt, fill: soft, item.more)) }
}

#block(below: 1.1em, text(size: 22pt, weight: "bold")[Fix checklist])
#block(below: 1.6em, text(size: 13pt, fill: accent, data.workspace))
#labelled(data.facts)
#v(0.8em)

#if data.tags == () { tinted(data.empty) } else {
  overview
  par(text(size: 8.5pt, fill: soft, data.caveat))
  for (number, item) in data.tags.enumerate(start: 1) { section(number, item) }
}
