require 'yaml'
require_relative '../support/on_request'
require_relative '../support/two_callers'

class DiffMergeTest < IntegrationTestCase
  include OnRequest
  include TwoCallers

  def diff(*arguments) = json('diff', *arguments)

  def widget_row(document) = site(document, TWO_CALLERS, :make, 'Widget')

  on_rubies 'diff_shows_what_more_work_added', Rubies::OLDEST_AND_NEWEST do |ruby|
    before, after = [1000, 1500].map { record_two_callers(count: _1, ruby: ruby) }
    changes = diff(before, after)
    assert_equal [2000, 4000, 6000], widget_row(changes).then { [_1['allocated'], _1['before']['allocated'], _1['after']['allocated']] }
    # The machine stack can keep one or two more.
    assert_in_delta 500, widget_row(changes)['retained'], 2
    assert_equal changes['objects']['allocated'], changes['sites'].sum { _1['allocated'] }
    assert_equal report(after)['objects'], changes['after']['objects']
    assert_equal report(after).dig('tracers', 'gc', 'calls') - report(before).dig('tracers', 'gc', 'calls'),
                 changes.dig('tracers', 'gc', 'calls')
    assert_equal changes, YAML.safe_load(memprof!('diff', before, after, '--format', 'yaml').out)

    text = memprof!('diff', after, before, '--by', 'class')
    assert_match(/^ *-\d+\.\d KiB +-2,000 .* 2\d\d\.\d KiB +1\d\d\.\d KiB  Widget$/, text.out)
  end

  def test_diff_of_a_live_recording_with_an_earlier_copy
    target = start_two_callers
    memprof!('attach', target.pid)
    target.ask(100)
    memprof!('merge', target.pid, '-o', earlier = "#{folder}/earlier.memprof")
    target.ask(30)
    changes = diff(earlier, target.pid)
    assert_equal [120, nil], [widget_row(changes)['allocated'], changes['warnings']]
    assert_includes memprof!('diff', earlier, earlier).out, 'Nothing to show: every row has the same counts'

    merged = memprof!('merge', earlier, target.pid, '-o', earlier)
    assert_includes merged.err, "repeats the recording of process #{target.pid}"
    assert_equal 520, widget_row(report(earlier))['allocated']
  end

  def test_diff_across_a_deploy
    before, after = %w[1 2].map do |release|
      FileUtils.mkdir("#{folder}/#{release}")
      FileUtils.cp(File.join(TARGETS, TWO_CALLERS), "#{folder}/#{release}")
      record_two_callers(script: "#{folder}/#{release}/#{TWO_CALLERS}")
    end
    assert_includes memprof!('diff', before, after).err, 'add --moved OLD=NEW'
    changes = diff(before, after, '--moved', "#{folder}/1=#{folder}/2")
    assert_empty changes['sites'].select { _1['class'] == 'Widget' && _1['allocated'] != 0 }
    assert_fails 'the first profile has no file in /nowhere', 'diff', before, after, '--moved', '/nowhere=/srv'
  end

  def test_merge_adds_up_profiles_with_different_options
    parts = [record_two_callers('--stacks', 'all', '--trace', 'gc,malloc'), record_two_callers('--sample', 5, count: 500)]
    result = memprof!('merge', *parts, '-o', sum = "#{folder}/sum.memprof")
    assert_equal ['', 0o600], [result.out, File.stat(sum).mode & 0o777]
    assert_match(/malloc and resources tracers were on in 1 of the 2 processes.*^Saved 2 processes.*^Next: `memprof report /m, result.err)

    figures = lambda do |path|
      report(path).then { [*_1['objects'].values_at('allocated', 'retained'), widget_row(_1)['allocated'], _1.dig('tracers', 'gc', 'calls')] }
    end
    assert_equal parts.map(&figures).transpose.map(&:sum), figures.call(sum)
    assert_equal [true, 2], report(sum).then { [_1['estimated'], _1['processes'].size] }

    # As when a wildcard takes in the last result.
    expected = report(sum)
    memprof!('merge', *parts, sum, '-o', sum)
    assert_equal expected, report(sum)
  end

  def test_a_bad_input_loses_nothing
    good = File.join(ROOT, 'tests/samples/v1.memprof')
    File.binwrite(cut = "#{folder}/cut.memprof", File.binread(good).chop)
    File.write(kept = "#{folder}/kept", 'as it was')
    assert_fails 'cut.memprof: the profile is truncated', 'merge', good, cut, '-o', kept
    assert_fails 'cut.memprof: the profile is truncated', 'diff', good, cut, '-o', kept
    assert_fails 'is a saved profile', 'diff', good, good, '-o', cut
    assert_fails 'cannot write', 'merge', good, '-o', "#{folder}/none/sum"
    assert_equal 'as it was', File.read(kept)
  end

  def test_a_report_is_no_input
    good = File.join(ROOT, 'tests/samples/v1.memprof')
    %w[text yaml json html speedscope].each { assert_fails 'it is a report', 'diff', export(good, _1), good }
    assert_fails "pprof's format", 'merge', export(good, 'pprof'), '-o', "#{folder}/sum"
    assert_empty json('diff', '-', good, stdin_data: File.binread(good), binmode: true)['sites']
  end

  def test_wrong_usage
    { %w[diff a] => 'diff needs two profiles', %w[diff a b c] => "unexpected argument 'c'",
      %w[diff a b --format html] => '--format takes text|yaml|json', %w[diff a b --moved /srv] => '--moved takes two folders',
      %w[merge -o sum] => 'merge needs the profiles to add up', %w[merge a b] => 'merge needs -o FILE' }.each do |arguments, message|
      assert_fails message, *arguments, status: 2, chdir: folder
    end
  end
end
