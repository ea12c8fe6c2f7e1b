"""The CTA paper's out-of-combination results: direct (total) success in percent, as mean ± deviation."""

PUBLISHED = {
    'scene-play-v0': {
        'hiql': '19 ± 10 (42 ± 12)',
        'gciql_dual': '51 ± 10 (63 ± 11)',
        'hiql_dual': '45 ± 11 (87 ± 7)',
        'hiql_analogy': '48 ± 14 (86 ± 6)',
        'cta': '73 ± 9 (94 ± 4)',
    },
    'puzzle-4x4-play-v0': {
        'hiql': '37 ± 11 (69 ± 9)',
        'gciql_dual': '44 ± 11 (55 ± 12)',
        'hiql_dual': '35 ± 17 (62 ± 13)',
        'hiql_analogy': '66 ± 11 (95 ± 4)',
        'cta': '80 ± 8 (100 ± 1)',
    },
}
