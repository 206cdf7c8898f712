require_relative '../support/redmine'
require_relative '../support/viewer_test_case'

class ViewersTest < ViewerTestCase
  include Redmine

  def test_pprof
    path = export(record_two_callers('--stacks', 'all'), 'pprof')
    assert_equal "\x1f\x8b".b, File.binread(path, 2)
    widgets = ->(type) { pprof_top(path, type, '-tagfocus=class=^Widget$').first.transform_values(&:last) }
    assert_equal [4000, 3000, 1000], widgets.call('alloc_objects').values_at('Factory#make', 'Factory#churn', 'Factory#keep')
    assert_equal 1000, widgets.call('inuse_objects')['Factory#keep']
    assert_match(/ 4000 .*Widget.new # @make/, pprof(path, '-list=Factory#make', '-tagfocus=class=^Widget$'))

    raw = pprof(path, '-raw')
    assert_includes raw, 'alloc_objects/count[dflt] inuse_objects/count inuse_space/bytes alloc_space/bytes'
    ODD_PATHS.each_value { assert_includes raw, " #{_1}:1 " }
  end

  def test_pprof_opens_at_what_sort_names
    assert_includes pprof(export(record_two_callers, 'pprof', '--sort', 'retained'), '-top'), 'Type: inuse_objects'
  end

  def test_folded_in_flamegraph_pl
    boxes = flamegraph(export(record_two_callers('--stacks', 'all'), 'folded'))
    assert_equal 3000, boxes["Widget at #{widget_site}"]
    assert_equal 5, boxes['Object at one\x3Btwo 3:1']
  end

  def test_speedscope_reads_all_three
    profile = record_two_callers('--stacks', 'all')
    %w[speedscope folded pprof].each do |format|
      open_in_speedscope export(profile, format)
      assert_includes 3000..3020, speedscope_total('Factory#churn'), format
      assert_equal 4000, speedscope_total("Widget at #{widget_site}"), format unless format == 'pprof'
    end
  end

  def test_speedscope_has_a_profile_for_each_measure_and_tracer
    open_in_speedscope export(record_two_callers('--stacks', 'all', '--trace', 'malloc'), 'speedscope', '--sort', 'retained')
    assert_includes 1000..1020, speedscope_total('Factory#keep')
    assert_equal ['Allocated objects', 'Retained objects', 'Retained bytes', 'Allocated bytes', 'Survivors', 'Survivor bytes',
                  'Bytes at the peak', 'malloc: requested'], speedscope_profiles.keys.first(8)
  end

  { default: [], all_stacks: %w[--stacks all], no_stacks: %w[--stacks off], sampled: %w[--sample 7] }.each do |name, options|
    define_method("test_totals_agree_with_#{name}") do
      assert_totals_agree record_two_callers(*options)
    end
  end

  def test_totals_agree_with_several_processes_and_dropped_objects
    assert_totals_agree File.join(ROOT, 'tests/samples/v1.memprof')
  end

  def test_pprof_and_folded_have_every_figure_in_bytes
    profile = File.join(ROOT, 'tests/samples/v2.memprof')
    totals = report(profile)['objects'].values_at('allocated_bytes', 'retained_bytes', 'survivor_bytes', 'peak_bytes')
    gzipped = export(profile, 'pprof')
    assert_equal totals, %w[alloc_space inuse_space survivor_space peak_space].map { pprof_top(gzipped, _1).last }
    folded = %w[allocated-bytes bytes survivor-bytes peak].map { File.readlines(export(profile, 'folded', '--sort', _1)) }
    assert_equal totals, folded.map { |lines| lines.sum { _1.b.split.last.to_i } }
  end

  def test_totals_agree_in_bytes
    target = start_two_callers
    memprof!('attach', target.pid, '--stacks', 'all')
    target.ask(1000)
    bytes = report(target.pid, '--gc')['objects']['retained_bytes']
    assert_operator bytes, :>=, 40_000
    assert_equal bytes, pprof_top(export(target.pid, 'pprof', '--gc'), 'inuse_space').last
    assert_equal bytes, flamegraph(export(target.pid, 'folded', '--sort', 'bytes'))['all']
    open_in_speedscope export(target.pid, 'speedscope', '--gc')
    assert_equal format('%.2f KB', bytes / 1024.0), speedscope_profiles['Retained bytes']
    visit export(target.pid, 'html', '--sort', 'bytes')
    assert_includes find('.status').text, format('all %.1f KiB retained bytes', bytes / 1024.0)
  end

  def test_totals_agree_for_native_memory
    profile = record_two_callers('--native', count: 100_000)
    totals = report(profile)['native_totals'].values_at('allocated_bytes', 'retained_bytes')
    assert_operator totals.last, :>=, 800_000
    gzipped = export(profile, 'pprof', '--native')
    assert_equal totals, %w[alloc_space inuse_space].map { pprof_top(gzipped, _1).last }
    assert_equal totals, %w[allocated retained].map { flamegraph(export(profile, 'folded', '--native', '--sort', _1))['all'] }
    open_in_speedscope export(profile, 'speedscope')
    assert_equal totals.map { format('%.2f MB', _1 / 1_048_576.0) },
                 speedscope_profiles.values_at('Native allocated bytes', 'Native retained bytes')
    visit export(profile, 'html')
    press 'Native retained'
    assert_includes find('.status').text, format('all ~%.1f MiB native retained', totals.last / 1_048_576.0)
    find('#flame-graph input').send_keys('Factory#keep')
    assert_match(/MiB .* in matching stacks/, find('output').text)
  end

  def test_redmine
    profile = File.join(folder, 'redmine.memprof')
    with_redmine do |pid, port|
      memprof!('attach', pid, '--stacks', 'all', '-o', profile)
      redmine('load', port, 10)
      memprof!('detach', pid)
    end
    total = report(profile)['objects']['allocated']
    assert_equal total, pprof_top(export(profile, 'pprof'), 'alloc_objects').last
    visit export(profile, 'html', '--sort', 'allocated')
    assert_includes find('.status').text, with_commas(total)
    find('#flame-graph input').send_keys('IssuesController#show')
    assert_match(/\(\d\d\.\d%\) in matching stacks/, find('output').text)
    press 'All lines'
    assert_match(/\(\d\d\.\d%\) in matching stacks/, find('output').text)
    assert_empty browser_errors
  end

  private

  def html_totals(path)
    visit path
    ['Allocated objects', 'Retained objects'].map do |measure|
      press measure
      find('.status').text[/\d[\d,]*/].delete(',').to_i
    end
  end

  def assert_totals_agree(profile)
    totals = report(profile)['objects'].values_at('allocated', 'retained')
    gzipped = export(profile, 'pprof')
    open_in_speedscope export(profile, 'speedscope')
    found = {
      pprof: %w[alloc_objects inuse_objects].map { pprof_top(gzipped, _1).last },
      folded: %w[allocated retained].map { flamegraph(export(profile, 'folded', '--sort', _1))['all'] },
      speedscope: speedscope_profiles.values.first(2).map { _1.delete(',').to_i },
      html: html_totals(export(profile, 'html'))
    }
    assert_equal found.transform_values { totals }, found
  end
end
