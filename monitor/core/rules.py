"""Every constant that a decision depends on, apart from the limits that training learns.

A model carries its own copy, so a later release's defaults never change what it decides.
"""

from monitor.core.stages import Constants
from monitor.core.times import GAP_PERIODS


class Rules(Constants):
    # Time, in sampling periods.
    gap: float = GAP_PERIODS  # After a longer pause the window starts again.
    pause: float = 1.5  # After a longer one the rows before count as missing: they are no longer neighbours.

    # Sensors.
    dead_rows: float = 5  # without a value before that is reported, so that a lost message is no news
    stalled_rows: float = 5  # in which most tags stand still, before that is blindness and no hiccup
    tripped_share: float = 0.25  # If this many of those jumped there, it is the plant that has stopped.
    trip_rows: float = 40  # for which its still values are then scored, which is ample to raise the alarm
    absurd: float = 1000  # times a leap. Short of this, a value far out of range is real if it varies.
    undone: float = 0.3  # A step that the next one reverses to within this share was a spike.
    spike: float = 4.5  # deviations. Normal noise errs this far in 7 of a million values.
    spike_rest: float = 3  # rows after a spike in which another is taken as real, since a fault lasts
    spikes_in_row: float = 3  # More tags than this do not spike at once by chance.
    abrupt: float = 0.15  # of its whole move, in one row: a constant tag gets there within about ten rows
    abrupt_share: float = 0.7  # of its move that such steps must make up, which a steady ramp never does
    least_jump: float = 3  # deviations of the history in one step. Less may be drift that is sampled slowly.
    jump_memory: float = 0.9999  # a row. A jump is forgotten once slow drift could have gone as far.

    # Regimes. Misfits are in -2 log likelihood.
    worst_misfit: float = 25  # Past five deviations a tag counts less, so one wild sensor cannot choose.
    switch_lead: float = 30  # that another regime must build up, so that noise does not flip between two

    # Charts. Their limits and smoothing are in the baselines.
    highest_usual: float = 0.6  # score of the whole row's chart. The release is then halfway to its limit.
    wear_weight: float = 0.06  # of a new row. Wear shows within tens of rows, and its noise must average out.
    wear_ceiling: float = 5  # deviations by which a row may pull at it, so that no one value is wear

    # Blame.
    blame_weight: float = 0.15  # of a new row, as in the fast charts, so that blame keeps up with them
    claim_weight: float = 0.04  # and in the end, in what tells two close neighbours apart
    acquittal: float = 0.6  # A tag stays in trouble down to this share of its limits, so it does not flicker.
    outdone: float = 1.05  # Another tag must explain the errors this much better to take the blame over.
    least_claim: float = 1  # deviation by which it must err for that, on average. Less is noise.
    jittery: float = 6  # A tag whose steps have this many times their usual variance has moved by itself.
    far_off: float = 1.5  # So has one whose error, less its noise, is this many times its slow limit.
    echo: float = 0.5  # of the highest surprise. A lesser one may be its doing.
    burst_rows: float = 30  # A surprise that lasts longer is no change of load or of a batch's step.
    calming: float = 3  # such rows that a calm one makes up for, so that frequent bursts do not add up
    most_spared: float = 8  # tags in trouble that surprises leave out. More upset the whole plant.
    worth_listing: float = 0.4  # of the first tag's blame. A mere neighbour of it mostly has less.
    strong: float = 2  # A fault with this score is not a probe's, so what its onset left in one is dropped.
    widest_swing: float = 10  # deviations along a probe. More is some other fault.

    # Alarms. The score is 1 at the limit.
    release: float = 0.8  # Below this a row counts toward recovery, or ends a warning.
    recovery: float = 2  # such rows that clear an alarm, so that one stray row does not
    wavering: float = 8  # more for each recent return over the limit: about the memory of a fast chart
    wavering_memory: float = 0.995  # a row, so that returns count for some hundreds of rows
    handover_rows: float = 20  # more after a change of model, whose charts may start from nothing
    aftermath_rows: float = 30  # after a clear, in which the plant is still settling
    aftermath_delay: float = 6  # rows over the limit that a new alarm needs then
    warning_rows: float = 12  # that a concern must last. A sudden fault has raised its alarm by then.
    trouble_rows: float = 5  # that a further tag must be wrong for before `changed` says so
    changed_rows: float = 10  # between two `changed`, so that a spreading fault sends few
    changeover_rows: float = 30  # more after a change of regime, in which slow tags lag behind the others
    told_rows: float = 200  # that a listed tag must be well for, before it can be news again in one alarm

    # Names. Distances are in -2 log likelihood.
    worst_excess: float = 10  # One row can count only so much against a class.
    hint: float = 10  # what a fault gains while its probe holds the alarm, and normal while nothing does
    telling: float = 2  # A row that fits normal within this of the best class says nothing of the fault.
    quiet_stride: float = 16  # Without an alarm the distances are only shown, so one row in so many will do.
    quiet_weight: float = 0.3  # of such a row, which stands for all since the last
    review_below: float = 0.7  # A name with less confidence needs review.
    sure_rows: float = 3  # that a confident name must last before it is announced
    doubtful_rows: float = 15  # and a doubtful one: by then confidence has mostly settled
    renamed_rows: float = 15  # and one that replaces an announced name
    misfit_weight: float = 0.05  # of a new row in the test for an unknown fault, to outlast transients
    worst_square: float = 30  # of one cell's error in that test, so that one spike cannot unname a fault
    worst_log: float = 4  # likewise of the whole window's error, as a logarithm
    sharpness: float = 12  # A tenth over a class's limit gives three to one against it.
    same_signature: float = 0.85  # the cosine that a fault with few examples needs to name an alarm
    unlike_gain: float = 3  # misfit for each unit short of that: 0.03 gives three to one against it
    established_rows: float = 20  # A name that has fitted for longer is kept a while, however far it runs.

    # Vibration. A band's score is its rise over the rise that alarms.
    worst_bands: float = 3  # that are averaged: a defect's impacts are broad, and a moving tone is not
    band_ceiling: float = 2.5  # on what enters the EWMA, so that one knock raises no alarm
    band_warning: float = 0.75  # about 5 dB under the default limit, which load and run-in seldom reach
    band_quiet: float = 0.4  # what a healthy bearing stays below
    silent_db: float = 20  # A signal this far below the healthy one, in every band, is the amplifier's noise.
    speed_margin: float = 0.1  # beyond its known speeds that a baseline still holds: more than a motor's slip
    speed_slope: float = 60  # dB a decade beyond them, at most: an imbalance's velocity grows as the cube
    speed_doubt: float = 12  # dB a decade from the nearest known speed, as a resonance may lie between two
    tone_db: float = 12  # over its neighbours, from which a band holds a tone. Few resonances are so sharp.
    rotor_weight: float = 1  # of the velocity or a shaft's order alone, as a rotor's fault raises no band
    minor_order_db: float = 3  # under the whole velocity. A weaker order is not what shakes the machine.
    order_lead_db: float = 3  # by which it must have outgrown the bands to name a fault: twice the power
    overtone_weight: float = 2  # of their power against the first order's, which every rotor fault raises
    severe: float = 2  # times the rise that alarms: about four times the healthy amplitude
    critical: float = 3  # and about ten times
    resemblance: float = 0.7  # the least cosine between a window and a labelled fault that may name it
    faint_rhythm: float = 1.6  # an envelope score that the best rhythm in noise passes in few windows
    clear_rhythm: float = 2  # and in hardly any
    same_rhythm: float = 0.03  # Orders this close are one, as balls slip and stated speeds err.
    damaged_score: float = 2  # in the envelope, which healthy bearings stay below: noise scores 1
    defect_rise: float = 0.5  # of the rise that alarms, which is enough while a defect is clear
    defect_weight: float = 0.2  # of a new window in a defect's score
    defect_in_one_window: float = 0.8  # the excess over the healthy score that noise does not reach in one,
    defect_lasting: float = 0.45  # and in a long average
    axes_exponent: float = 0.17  # The best of more axes is higher by chance: for three, by a fifth.
    clear_defect: float = 1.5  # times that bar: beyond doubt
    defect_temperature: float = 0.15  # A defect that leads by a tenth is twice as likely.
