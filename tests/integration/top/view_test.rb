require_relative '../support/top_test_case'

# What `top` shows, and what its keys do.
class TopViewTest < TopTestCase
  on_rubies 'counts_are_exact', Rubies::OLDEST_AND_NEWEST.select { _1.series >= 301 } do |ruby|
    target = start_shown(ruby: ruby)
    assert_includes open_top(target.pid, '--sort', 'allocated'), 'has allocated no objects'
    order target, 'often 3000', 'keep 1200', 'gc 1'
    # 3,000 slots are 117.2 KiB, and Ruby takes a few more bytes for its caches at the first call.
    await_screen(/ 0 +117\.\d KiB +3,000  Churned +\S*shown.rb:#{line_of(SCRIPT, :churned)}$/,
                 /^ +46.9 KiB +1,200 .* 0 +[\d.]+ KiB +1,200  Kept +\S*shown.rb:#{line_of(SCRIPT, :kept)}$/) { row(_1, 'Churned').retained <= 2 }
    objects = report(target.pid)['objects']
    { 'Allocated' => 'allocated_bytes', 'Retained' => 'retained_bytes' }.each do |lead, key|
      await_screen { |shown| shown[/^#{lead} +(#{FIGURE}), /, 1]&.then { (number(_1) - objects[key]).abs < 60 } }
    end
  end

  def test_a_few_large_strings_come_first_on_a_narrow_screen
    target = start_shown
    open_top(target.pid, columns: 80)
    order target, 'sites 40', *['grow 8'] * 6
    await_screen(/^ +RETAINED\* +GROWTH\/S .*ALLOC\/S  CLASS +SITE\n +48.0 MiB .* String +\S*shown.rb:\d+$/)
  end

  def test_long_names_keep_their_last_parts_on_a_narrow_screen
    target = start_shown
    open_top(target.pid, columns: 80)
    order target, 'long 0'
    await_screen(%r{^ +RETAINED\* +GROWTH/S +ALLOC/S  CLASS +SITE\n.*  A\.\.\.::Duration  activ\w*\.\.\./conversions.rb:12$})
    order target, 'wide 0'
    await_screen(%r{ Kept +/?語+\.\.\./wide.rb:1$})
  end

  def test_rss
    target = start_shown
    open_top(target.pid)
    order target, 'grow 50'
    rss = File.read("/proc/#{target.pid}/status")[/^VmRSS:\s*(\d+)/, 1].to_i / 1024.0
    await_screen(/^RSS +[\d.]+ MiB, \+5\d\.\d MiB in /) { (_1[/^RSS +([\d.]+)/, 1].to_f - rss).abs < 0.5 }
  end

  def test_gc
    target = start_shown
    open_top(target.pid)
    order target, 'gc 7'
    await_screen(/^GC +7 runs, 7 major, (under )?[\d.]+% of the last/)
  end

  def test_the_busiest_line_and_the_leak_are_told_apart
    target = start_shown
    order target, 'leak'
    open_top(target.pid, '--sort', 'rate')
    await_screen('#ALLOC/S*') do |shown|
      first, leak = rows(shown).first, row(shown, 'Leaked')
      first&.names&.start_with?('Churned') && leak&.rate&.positive? && (first.rate / leak.rate).between?(9, 11)
    end
    press 'S', 'S', 'S'
    await_screen('GROWTH/S*') do |shown|
      first = rows(shown).first
      first&.names&.start_with?('Leaked') && first.growth&.between?(first.byte_rate * 0.7, first.byte_rate * 1.3) &&
        row(shown, 'Churned').growth.abs < first.growth / 10
    end
  end

  def test_sorting_and_grouping
    target = start_shown
    open_top(target.pid, '--sort', 'retained', '--by', 'class', '--stacks', 'all')
    order target, 'often 3000', 'keep 1200', 'gc 1'
    await_screen(/#RETAINED\* .* CLASS\n.* 1,200  Kept$/)
    press 'Left', 'Left'
    await_screen(/#ALLOCATED\* CLASS\n.* 3,000  Churned$/)
    [/FILE\n.* 4,2\d\d .*shown.rb$/, /GEM\n.* 4,2\d\d .*\(app\)$/, /APP SITE\n.* 3,000 .*Churned .*shown.rb:\d+$/,
     /CLASS +SITE\n.* 3,000 .*Churned/].each do |next_grouping|
      press 'g'
      await_screen(next_grouping)
    end
  end

  def test_pausing
    target = start_shown
    open_top(target.pid)
    order target, 'often 3000'
    await_screen(/ 3,000 .*Churned/)
    press 'p'
    paused = await_screen('PAUSED', 'p resume')
    order target, 'often 500'
    press '?'
    await_screen('pause the view')
    press 'x'
    assert_equal paused, await_screen('PAUSED', 'p resume')
    press 'Space'
    refute_includes await_screen(/ 3,500 .*Churned/), 'PAUSED'
  end

  def test_a_sites_stacks
    target = start_shown
    open_top(target.pid, '--stacks', 'all', '--sort', 'allocated')
    order target, 'often 3000', 'seldom 1000', 'keep 200'
    await_screen(/ 4,000 .*Churned/)
    press 'Enter'
    await_screen(/^Stacks of Churned at \S*shown.rb:#{line_of(SCRIPT, :churned)}$/,
                 'Stack 1 of 2: 3,000 (75.0%) of the allocated objects', /Object#make_churned .*\n.*often/)
    press 'Right'
    await_screen('Stack 2 of 2: 1,000 (25.0%)', 'Object#seldom')
    order target, 'seldom 8000'
    await_screen('Stack 1 of 2: 9,000 (75.0%)', 'Object#seldom')
    press 'Escape'
    await_screen(/^1 of \d+: Churned/)
  end

  def test_scrolling_a_deep_stack
    target = start_shown
    open_top(target.pid, '--stacks', 'all', '--by', 'class', '--sort', 'retained')
    order target, *['nest 100'] * 60, 'gc 1'
    await_screen(/^1 of \d+: Kept/)
    press 'Enter'
    refute_includes await_screen('Frames 1 to 13 of 104'), '<main>'
    press 'End'
    await_screen('Frames 92 to 104 of 104', '<main>')
    press 'Up'
    await_screen('Frames 91 to 103 of 104')
  end

  def test_scrolling_and_the_selection_follows_its_row
    target = start_shown
    open_top(target.pid, '--sort', 'allocated')
    order target, 'sites 40'
    await_screen(/^1 of \d+: Churned at site.rb:40$/)
    press 'Down', 'j', 'NPage'
    await_screen(/^17 of \d+: Churned at site.rb:24$/, / 1,024 .*site.rb:24$/)
    order target, 'often 9000'
    await_screen(/^18 of \d+: Churned at site.rb:24$/)
    press 'Home'
    await_screen(/^1 of \d+: Churned at \S*shown.rb/)
  end

  def test_estimates_are_marked
    target = start_shown
    open_top(target.pid, '--sample', 10)
    order target, 'often 30000'
    await_screen(/^Allocated +~[\d.]+ MiB/, / ~0 +~1.\d MiB +~[23]\d,\d\d0  Churned/)
  end

  def test_a_recording_without_stacks_says_so
    target = start_shown
    open_top(target.pid, '--stacks', 'off')
    order target, 'often 10'
    await_screen('Churned')
    press 'Enter'
    await_screen('This recording takes no stacks')
  end

  def test_a_reset_starts_the_rates_again
    target = start_shown
    open_top(target.pid)
    order target, 'often 3000'
    await_screen(/ 3,000 .*Churned/)
    memprof!('reset', target.pid)
    order target, 'keep 10'
    refute_includes await_screen(/ 0 +\d+ B +10  Kept/), 'Churned'
  end

  def test_children_are_added_up_or_missed_aloud
    target = start_shown
    open_top(target.pid, '--children')
    order target, 'often 3000', 'fork'
    await_screen('and 1 more', 'summed')
    child = File.read("/proc/#{target.pid}/task/#{target.pid}/children").to_i
    wait_until('the child is recorded') { attached?(child) }
    Process.kill(:STOP, target.pid) # So that the child reads the next line.
    wait_until('the parent has stopped') { File.read("/proc/#{target.pid}/stat").match?(/\) T /) }
    assert_equal 'child done', target.ask('500')
    await_screen(/ 3,500 .*Churned/)
    Process.kill(:CONT, target.pid)
    press 'q'
    assert_ends 'Detached'
    assert_empty state_files

    lose_terminal
    open_top(target.pid)
    await_screen('Warning: these figures leave out 1 forked child')
  end

  def test_names_stay_text
    target = start_shown
    open_top(target.pid, '--sort', 'allocated')
    order target, 'odd'
    await_screen(/ 5,000 .*Churned +#{Regexp.escape('\x1B[2J\x1B]0;owned\x07日本.rb:1')}$/)
    refute_includes tmux('display-message', '-p', '#{pane_title}'), 'owned'
  end

  def test_without_a_locale_colour_or_a_known_terminal
    target = start_shown
    open_top(target.pid, '--sort', 'allocated', env: { 'LANG' => 'C', 'NO_COLOR' => '1', 'TERM' => 'unheard-of' })
    order target, 'odd', 'often 3000'
    await_screen('owned\x07????.rb:1', / 3,000 /)
    press 'Down'
    assert_predicate await_screen(/^2 of \d+: Churned at \S*shown.rb/), :ascii_only?
    refute_match(/\e\[(\d+;)*3[0-7]m/, screen('-e'))
    press 'q'
    assert_ends 'Detached'
  end

  def test_every_size_of_terminal
    target = start_shown
    open_top(target.pid, '--sort', 'allocated', '--stacks', 'all')
    order target, 'often 3000', 'sites 5'
    await_screen(/ 3,000 .*Churned/)
    assert_match(/\e\[36m/, screen('-e'))
    [[1, 1], [3, 2], [12, 5], [200, 3], [30, 60]].each do |columns, lines|
      tmux('resize-window', '-x', columns, '-y', lines)
      press 'End', 'Enter', 'End', 'a', 'Enter', '?', 'x', 'Home'
    end
    tmux('resize-window', '-x', 50, '-y', 10)
    await_screen(/^#ALLOCATED\* CLASS +SITE\n +3,000  Churned .*rb:\d+$/) { _1.lines[9]&.start_with?('q quit') }
  end
end
