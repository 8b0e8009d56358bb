#let report = json(bytes(sys.inputs.report))
#let ink = rgb("#16324f")
#let soft = rgb("#56616e")
#let rule = 0.5pt + rgb("#dde2e8")
#let fonts = ("Noto Sans", "Helvetica Neue", "Segoe UI", "DejaVu Sans", "Libertinus Serif")
#let quiet(body) = text(size: 8pt, weight: "regular", fill: soft, body)

#let cover = report.cover
#let own-title = cover != none and cover.title != ""
#let own = block.with(width: 100%, fill: rgb("#eef2f7"), stroke: (left: 3pt + ink), inset: 10pt, clip: true)
#let labelled(pairs, ..more) = grid(
  columns: (24mm, 1fr),
  column-gutter: 10pt,
  row-gutter: 7pt,
  align: horizon,
  ..pairs.map(((label, fact)) => (quiet(upper(label)), fact)).flatten(),
  ..more,
)

#set document(title: if own-title { cover.title } else { report.title })
#set text(font: fonts, size: 9.5pt, fill: rgb("#1c2530"), lang: "en")
#set par(leading: 0.55em)
#set page(
  paper: "a4",
  margin: (x: 19mm, top: 18mm, bottom: 22mm),
  header: context if here().page() > 1 { box(width: 100%, height: 12pt, clip: true, align(top, quiet(report.title))) },
  footer: context grid(
    columns: (1fr, auto),
    text(size: 7pt, fill: soft, report.footer), quiet[Page #counter(page).display("1 of 1", both: true)],
  ),
)
#show heading.where(level: 1): it => block(above: 20pt, below: 8pt, sticky: true, text(size: 13pt, fill: ink, it.body))
// A hash or a long name has no spaces, and would run off the page.
#show regex("\S{36,}"): it => it.text.clusters().chunks(8).map(part => box(part.join())).join()

#let plot(p, width) = image(
  bytes(
    "<svg xmlns='http://www.w3.org/2000/svg' font-family='" + fonts.join(", ") + "' width='" + str(width)
      + "' height='" + str(p.height) + "'>" + p.markup + "</svg>",
  ),
  width: width * 0.75pt,
  alt: p.description,
)

#let badge(b) = {
  let colour = (plain: ink, good: rgb("#1a6b3c"), unsettled: rgb("#7d5400"), bad: rgb("#a02020")).at(b.tone)
  let edge = (paint: colour, thickness: if b.tone == "bad" { 1.6pt } else { 0.8pt }, dash: if b.tone == "unsettled" { "dashed" })
  box(stroke: edge, radius: 2.5pt, inset: (x: 5pt, y: 3.5pt), text(weight: "bold", fill: colour, b.text))
}

#let value(v, wide) = if v.type == "plot" { plot(v, wide) } else if v.type == "badge" { badge(v) } else {
  (if v.text != "" { text(v.text) }, if v.note != "" { quiet(v.note) }).filter(part => part != none).join(linebreak())
}

// A short table is not split between pages. It is measured, since text that overflowed would be lost.
#let short-whole(rows, most-rows, body, most: 130mm) = if rows > most-rows { body } else {
  context block(breakable: measure(body, width: 172mm).height > most, body)
}

#let blocks(list, most-rows) = for b in list {
  if b.type == "paragraph" {
    block(sticky: true, above: 12pt, b.text)
  } else if b.type == "diagram" and b.wide {
    block(breakable: false, stack(spacing: 6pt, plot(b.plot, 620), quiet(b.caption)))
  } else if b.type == "diagram" {
    grid(columns: (auto, 1fr), gutter: 16pt, align: horizon, plot(b.plot, 320), quiet(b.caption))
  } else if b.type == "listing" {
    if b.title != "" { block(sticky: b.text != "", above: 8pt, below: 4pt, text(size: 8.5pt, fill: soft, b.title)) }
    if b.text != "" {
      block(width: 100%, fill: rgb("#f3f5f8"), inset: 6pt, text(font: ("DejaVu Sans Mono", ..fonts), size: 7.5pt, b.text))
    }
  } else {
    // The title is part of the header, so that it is repeated if the table runs onto another page.
    let title = table.cell(colspan: b.columns.len(), align: left, stroke: none, inset: (x: 0pt, y: 2pt), strong(b.title))
    let wide = if b.columns.len() > 4 { 150 } else { 250 }
    let header = b.columns.map(c => if c.axis != none { plot(c.axis, wide) } else { quiet(c.title) })
    let head = (if b.title != "" { (title,) } else { () }) + if b.columns.any(c => c.title != "") { header }
    // Text gets the width that is left. Where figures would leave too little, they share it and wrap.
    let width-of(at) = calc.max(..(header.at(at), ..b.rows.map(row => value(row.at(at), wide))).map(v => measure(v).width))
    let crowded() = b.columns.len() > 3 and b.columns.enumerate().map(((at, c)) => (
      8pt + if c.kind == "text" { calc.min(width-of(at), 30mm) } else { width-of(at) }
    )).sum() > 172mm
    short-whole(b.rows.len(), most-rows, context {
      let shared = if crowded() { ("text", "figure") } else { ("text",) }
      table(
        columns: b.columns.map(c => if c.kind in shared { 1fr } else { auto }),
        align: b.columns.map(c => horizon + if c.kind in ("number", "figure") { right } else { left }),
        stroke: (x: none, top: none, bottom: rule),
        inset: (x, _) => (left: if x == 0 { 0pt } else { 5pt }, right: 3pt, y: 5pt),
        ..if head != () { (table.header(..head),) },
        ..b.rows.flatten().map(v => table.cell(breakable: false, value(v, wide))),
      )
      for note in b.footnotes + b.notes { block(above: 5pt, quiet(note)) }
    })
  }
}

#if cover != none {
  let said = ("system", "period", "author", "date").map(name => (name, cover.at(name))).filter(pair => pair.at(1) != "")
  let words = block(width: if report.logo == () { 164mm } else { 124mm }, {
    quiet("IN THE AUTHOR'S WORDS")
    if own-title { block(above: 8pt, below: 12pt, text(size: 17pt, weight: "bold", fill: ink, cover.title)) }
    labelled(said)
  })
  // However much is typed here, the caveats and the verdicts start on the first page.
  own(below: 14pt, grid(
    columns: (1fr, auto),
    context scale(calc.min(1, 60mm / measure(words).height) * 100%, reflow: true, words),
    if report.logo != () { box(width: 36mm, height: 16mm, align(right, image(bytes(report.logo), fit: "contain", alt: "The author's logo"))) },
  ))
}
#quiet(upper(report.kind))
#block(above: 8pt, below: 12pt, text(size: if own-title { 13pt } else { 20pt }, weight: "bold", fill: ink, report.title))
#labelled(report.facts, badge(report.level), quiet(report.conclusion))
#line(length: 100%, stroke: 1.5pt + ink)

#block(width: 100%, fill: rgb("#fdf6e3"), stroke: (left: 3pt + rgb("#9a6700")), inset: 10pt, {
  text(size: 11pt, weight: "bold", fill: ink, if report.caveats == () { "No caveats were recorded" } else { "Caveats" })
  if report.caveats != () { list(..report.caveats) }
})

#let part(section, most-rows: 14) = {
  heading(section.title)
  if section.legend != "" { block(sticky: true, below: 6pt, quiet(section.legend)) }
  blocks(section.blocks, most-rows)
}

// The verdicts start on the first page, even if they must be split.
#part(report.verdicts, most-rows: 0)
#let statement = if cover == none { () } else {
  (("Scope", cover.scope), ("Opinion", cover.opinion), ("Sign-off", cover.sign_off)).filter(pair => pair.at(1) != "")
}
#if statement != () {
  short-whole(0, 0, {
    heading("The author's statement")
    block(sticky: true, quiet("These are the author's own words. Touchstone has not checked them, and they change no verdict."))
    own(for (label, words) in statement {
      block(sticky: true, below: 6pt, strong(label))
      for paragraph in words.split("\n\n") { par(paragraph) }
    })
  }, most: 200mm)
}
#set outline.entry(fill: line(length: 100%, stroke: rule))
#block(breakable: false, above: 20pt, outline(depth: 1))
#for section in report.sections.slice(0, -1) { part(section) }
// The conclusion never stands alone on a page.
#block(breakable: false, above: 20pt, {
  part(report.sections.last())
  block(above: 18pt, stroke: (top: 1.5pt + ink), inset: (top: 8pt), width: 100%, report.conclusion)
})
