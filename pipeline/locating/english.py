"""The kinds of English word that are not the name of a thing. These lists are model-labelled."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SINGULAR = _words("a an one another each every this")
DETERMINERS = SINGULAR | _words(
    """
    the his her its their my our your some several many few both these those any no all other
    two three four five six seven eight nine ten eleven twelve twenty dozen hundred
    """
)
FUNCTION_WORDS = _words(
    """
    aboard about above across after against along alongside amid amidst among amongst around as at
    atop before behind below beneath beside besides between beyond by despite down during for from
    in inside into like near nearby next of off on onto opposite out outside over past through
    throughout to toward towards under underneath until up upon via with within without
    and or but nor so than that which who whom whose what where when while whilst if because though
    although how i he she it we they you me him them us itself himself herself themselves others
    something anything everything nothing there here am is are was were be been being has have had
    having do does did could may might must shall should will would not cannot don't doesn't isn't
    aren't it's there's that's he's she's i'm they're also very too just only still now then
    almost again away together apart ahead alone aside overhead outdoors indoors upside downhill
    uphill forward more most much quite rather somewhat well else etc
    """
)
ADJECTIVES = _words(
    """
    black white grey gray silver gold golden red yellow green blue purple pink brown tan beige
    orange dark pale bright colorful colourful big large huge giant small little tiny tall short
    long wide narrow high low thin thick deep steep flat round old young new elderly modern antique
    vintage wooden empty full open close clean dirty dusty muddy wet dry snowy sunny cloudy grassy
    rocky sandy rainy leafy rusty busy pretty beautiful cute nice happy fresh ripe hot cold warm
    different various multiple single double same similar ready asleep visible present clear
    distant far bare plain fancy heavy lush calm broken rural urban first second third
    """
)
GROUPS = _words(
    """
    group groups couple pair pairs bunch bunches lot lots number variety assortment collection set
    sets row rows line herd flock pile piles heap stack stacks piece pieces slice slices kind kinds
    type types sort part bit half team series array photo photograph picture painting drawing end
    """
)
"""Before "of", these only count or frame what follows."""
UNSEEN = _words(
    """
    image photo photograph picture view scene shot closeup close-up background foreground front
    back left right top bottom side sides middle center centre corner edge distance area place day
    night time morning afternoon evening daytime summer winter autumn year years color colour colors
    colours air midair way thing things object objects item items work
    """
)
"""Nouns that name no place for a pointer."""
VERBS = _words(
    """
    appear approach await bend build carry catch chase check climb come contain cook cross cut drive
    eat enjoy enter face feature feed fill float flow fly follow gather get give go graze grow hang
    help hit hold hover include jump keep kick kneel lay lead lean leave lie listen load look make
    meet move observe operate overlook pass peer perch pick play point pose prepare pull push put
    reach read relax repair rest ride rise roam run sail see seem sell serve share show sit sleep
    smile speak stand stare stay stop stretch surround swim take talk throw touch travel try turn
    use wait walk wash watch wear work write
    """
)
PARTICIPLES = _words(
    """
    sat stood held made seen shown taken worn built hung laid left kept stuck drawn driven eaten
    flown grown hidden ridden thrown written caught found lit led fed set ran rode took wore went
    """
)
NOUNS_IN_DISGUISE = _words(
    """
    building ceiling railing awning clothing painting drawing siding fencing paving piling bedding
    icing frosting topping pudding dressing dumpling earring string spring sibling duckling sapling
    seedling stocking scaffolding carving dwelling lightning bunting netting flooring roofing
    housing crossing shed seaweed tumbleweed watershed woodshed flowerbed riverbed bobsled moped
    family lily belly jelly butterfly dragonfly gully holly dolly doily
    """
)
"""They end as verbs and adverbs do."""
