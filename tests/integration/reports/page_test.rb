require_relative '../support/viewer_test_case'
require_relative '../support/heap_target'
require_relative '../support/tracing'

class PageTest < ViewerTestCase
  include HeapTarget
  include Tracing

  SAMPLE = File.join(ROOT, 'tests/samples/v1.memprof')
  GROWING = 'heap/growing.rb'.freeze
  ROW_HEIGHT = 20

  def teardown
    assert_empty browser_errors if SPEEDSCOPE
  ensure
    super
  end

  def test_zooming_with_the_mouse
    visit export(record_two_callers('--stacks', 'all'), 'html', '--sort', 'allocated')
    point_at 0.9, 2
    assert_match(/\AFactory#keep\n.*two_callers.rb:\d+\n1,0\d\d allocated objects \(2\d\.\d%\)\z/, find('.tooltip').text)
    browser.action.click.perform
    assert_match(/\AFactory#keep /, status)
    point_at 0.1, 2
    assert_match(/\AFactory#keep\n/, find('.tooltip').text)

    press 'Zoom out'
    point_at 0.1, 2
    assert_match(/\AFactory#churn\n/, find('.tooltip').text)
  end

  def test_the_keys_and_the_measures
    visit export(record_two_callers('--stacks', 'all'), 'html', '--sort', 'allocated')
    find('canvas').send_keys(:down, :down)
    assert_match(/\AFactory#churn .* 3,0\d\d allocated/, status)
    find('canvas').send_keys(:right, :enter, *[:down] * 9)
    assert_match(/\AWidget #{widget_site} 1,000 allocated/, status)
    find('canvas').send_keys(:escape)
    assert_match(/\Aall /, status)

    press 'Retained objects'
    find('canvas').send_keys(:down, :down)
    assert_match(/\AFactory#keep .* 1,0\d\d retained/, status)
  end

  def test_a_search_counts_each_stack_once_and_marks_its_boxes
    visit export(record_two_callers('--stacks', 'all'), 'html', '--sort', 'allocated')
    plain = pixel(0.02, 2)
    find('#flame-graph input').send_keys('factory#CHURN')
    assert_match(/\A3,0\d\d \(7\d\.\d%\) in matching stacks/, find('output').text)
    refute_equal plain, pixel(0.02, 2)
    find('#flame-graph input').send_keys('(.*')
    assert_equal 'No match', find('output').text
  end

  def test_library_frames_fold_into_their_first
    visit export(SAMPLE, 'html')
    press 'Your code'
    find('#flame-graph input').send_keys('escape')
    assert_match(/\A~29,990 /, find('output').text)
    assert_includes find('#flame-graph .note').text, 'estimate'
  end

  def test_tables_sort_filter_and_lead_to_their_stacks
    visit export(SAMPLE, 'html')
    assert_equal ['95,000', '340', 'String', '/app/cache.rb:12'], rows('#allocations').first
    press 'Classes'
    assert_equal report(SAMPLE, '--by', 'class')['classes'].map { _1['class'] }, rows('#allocations').map(&:last)
    press 'Allocated', within: '#allocations thead'
    assert_equal %w[4 1 Hash], rows('#allocations').first
    press 'Gems'
    find('#allocations input').send_keys('RACK')
    assert_equal [%w[29,990 10 rack]], rows('#allocations')

    browser.find_elements(css: '#allocations tr.opens').find(&:displayed?).click
    assert_match(/\Aall ~29,990 allocated/, status)
    press 'Only rack'
    assert_match(/\Aall 126,050 allocated/, status)
  end

  def test_every_row_finds_its_own_count_in_the_flame_graph
    visit export(record_two_callers('--stacks', 'all'), 'html', '--top', 1000)
    pairs = %w[Sites Methods Classes Gems Files Your].flat_map { rows_beside_their_graphs(_1) }
    assert_operator pairs.size, :>, 20
    assert_equal pairs.map(&:first), pairs.map(&:last)
  end

  def test_native_memory_has_tables_and_filters_of_its_own
    target = start_evaluator("require 'sqlite3'; db = SQLite3::Database.new(':memory:')")
    trace('none', '--native')
    execute("20.times { db.execute('SELECT length(randomblob(5000000))') }")
    memprof!('detach', target.pid, '-o', profile = "#{folder}/native.memprof")
    native = report(profile, '--native', '--by', 'gem')['native'].find { _1['gem'] == 'sqlite3' }
    size = format('~%.1f MiB', native['allocated_bytes'] / 1024.0 / 1024)

    visit export(profile, 'html')
    press 'Gems'
    find('#allocations').find_element(xpath: './/td[. = "sqlite3"]').click
    press 'Native allocated'
    assert_equal "all #{size} native allocated (100.0%)", status
    assert_equal [['Native allocated', 'Native retained', 'Gem'], [size, 'sqlite3']],
                 [texts('#allocations th'), rows('#allocations').first.values_at(0, 2)]
    pairs = %w[Sites Methods Classes Gems Files Your].flat_map { rows_beside_their_graphs(_1) }
    assert_equal pairs.map(&:first), pairs.map(&:last)
  end

  def test_a_method_that_only_calls_others_is_found_by_a_search
    target = start_evaluator('def inner = Array.new(1000) { [] }; def outer = inner; outer')
    trace('none', '--stacks', 'all')
    execute('outer')
    visit export(target.pid, 'html', '--sort', 'allocated', '--top', 1000)
    press 'Methods'
    row = rows('#allocations').find { _1[2] == 'Object#outer' }
    assert_equal '0', row[0]
    find('#allocations').find_element(xpath: './/td[. = "Object#outer"]').click
    assert_match(/\A#{row[1]} .* in matching stacks/, find('output').text)
  end

  def test_methods_count_what_they_allocate_themselves_and_recursion_once
    target = start_evaluator('def down(n) = n.zero? ? Array.new(1000) { [] } : down(n - 1)')
    trace('none', '--stacks', 'all')
    execute('down(5)')
    visit export(target.pid, 'html', '--sort', 'allocated')
    press 'Methods'
    assert_match(/\A1,000\|1,000\|block .*down/, rows('#allocations').first.join('|'))
    assert_match(/\A\d\|1,0\d\d\z/, rows('#allocations').find { _1[2] == 'Object#down' }.first(2).join('|'))
  end

  def test_options_choose_what_is_shown_first
    visit export(SAMPLE, 'html', '--by', 'gem', '--sort', 'retained', '--top', 2)
    assert_equal [['95,996', '340', '(app)'], %w[29,990 10 rack]], rows('#allocations')
    assert_match(/\Aall 356 retained/, status)
    press 'Show more'
    assert_equal report(SAMPLE, '--by', 'gem')['gems'].size, rows('#allocations').size
  end

  def test_the_timeline_the_processes_and_the_warnings
    visit export(SAMPLE, 'html')
    wait_until('the charts are drawn') { texts('#over-time h3').all?(/ at /) }
    assert_includes texts('#over-time li'), '300 String at /app/cache.rb:12'
    chart = find('#over-time svg')
    script('arguments[0].scrollIntoView()', chart)
    browser.action.move_to(chart, 5 - (chart.size.width / 2), 0).perform
    assert_equal ['Resident memory at 20 s', '151.0 MiB RSS, summed over the processes'], [texts('#over-time h3').first, texts('#over-time li').first]
    assert_equal ['4242 puma', '4250 puma: worker \xFF'], rows('#processes').map { _1[3] }
    assert_equal report(SAMPLE)['warnings'], texts('.warning')
  end

  def test_bytes_the_peak_and_every_reading_of_the_rss
    visit export(File.join(ROOT, 'tests/samples/v2.memprof'), 'html')
    assert_equal ['200.0 MiB', '0 B', '0 B', '200.0 MiB', '1', '0', '0', 'String', '/app/export.rb:7'], rows('#allocations').first
    press 'Bytes at the peak'
    find('canvas').send_keys(:down, :down)
    assert_match(/\AExport#run .* ~200.0 MiB bytes at the peak/, status)
    assert_match(/\AThe kernel killed process .* at their separate peaks.*the largest site is String at \/app\/export.rb:7, with 200.0 MiB/,
                 texts('.answer').join(' '))
    assert_includes find('body').text, 'cluster worker 0: killed by the kernel for lack of memory'
    wait_until('the charts are drawn') { texts('#over-time h3').all?(/ at /) }
    assert_includes texts('#over-time li'), '5.9 KiB String at /app/cache.rb:12'
    assert_equal 6, find('#over-time path').attribute('d').count('ML'), 'three counts, and three readings between them'
  end

  def test_the_tracers
    profile = record_two_callers('--trace', 'gc,malloc')
    tracers = report(profile)['tracers']
    visit export(profile, 'html')
    assert_equal with_commas(tracers['gc']['calls']), texts('[aria-label="gc"] dd').first
    assert_equal with_commas(tracers['malloc']['malloc']['calls']),
                 rows('[aria-label="malloc"]').find { _1.last == 'malloc' }.first
  end

  def test_names_stay_text_and_nothing_is_fetched
    visit export(record_two_callers('--stacks', 'all'), 'html', '--by', 'file', '--top', 100)
    assert_empty ODD_PATHS.values - rows('#allocations').map(&:last)
    assert_equal [0, 2, 0], script(<<~JS)
      return [document.images.length, document.scripts.length, performance.getEntriesByType('resource').length];
    JS
  end

  def test_a_title_stays_text
    program = '$0 = ARGV[0]; $stdout.sync = true; puts "ready"; $stdin.read'
    target = start([*Rubies::DEBIAN.command, '-e', program, title = '</script><img alt>'])
    memprof!('attach', target.pid)
    visit export(target.pid, 'html')
    assert_equal [true, []], [find('h1').text.include?(title), texts('img')]
  end

  def test_an_empty_recording_says_why
    target = start_two_callers
    wait_until('it waits for input') { File.read("/proc/#{target.pid}/stat").match?(/\) S /) }
    memprof!('attach', target.pid)
    visit export(target.pid, 'html')
    assert_includes find('body').text, 'No objects to show: the process has allocated no objects'
  end

  def test_leaks
    target = start_ruby(GROWING)
    memprof!('attach', target.pid)
    dumps = [[0, 'constant'], [3000, 'constant key']].map do |count, kinds|
      assert_equal 'leaked', target.ask("leak #{count} #{kinds}")
      File.join(folder, "#{count}.json").tap { memprof!('dump', target.pid, '-o', _1) }
    end
    growing = json('leaks', *dumps)['growing']
    memprof!('leaks', *dumps, '--format', 'html', '-o', page = "#{folder}/leaks.html")
    visit page
    assert_equal 'Growing: 2 holders', find('h1').text
    holders, details = rows('#growing').partition { _1.size > 1 }
    assert_equal growing.map { [with_commas(_1['objects']), '3,000', _1['holder'], 'Array'] }.sort,
                 holders.map { _1.values_at(1, 2, 4, 5) }.sort
    assert_match(/^ +3,000  Item  \S*#{GROWING}:#{line_of(GROWING, :item)}$/, details.first.first)
    browser.find_elements(css: '#growing tr.opens').last.click
    assert_equal 4, rows('#growing').size
    find('#sites input').send_keys('shop::orders')
    assert_equal [['3,000', 'Item', 'Shop::ORDERS']], rows('#sites').map { _1.values_at(1, 2, 4) }.select { _1[1] == 'Item' }
    assert_equal ['Shop::ORDERS'], rows('#sites').map(&:last).uniq

    memprof!('leaks', dumps.last, dumps.last, '--format', 'html', '-o', page)
    visit page
    assert_match(/\ASteady/, find('h1').text)
    assert_match(/\ANo leak was found\./, texts('.answer').first)
  end

  def test_leaks_opens_with_the_line_to_change
    source = "$kept << 'x' * 99 # <img src=x onerror=alert(1)></script>"
    File.write(program = "#{folder}/<b>.rb", "$kept = []\n$stdout.sync = true\nputs 'ready'\nwhile gets\n" \
                                             "500.times do\n#{source}\nend\nputs 'leaked'\nend\n")
    target = start([*Rubies::DEBIAN.command, program])
    watch(target.pid, '--format', 'html', '-o', page = "#{folder}/leaks.html") { target.ask('leak') }
    visit page
    assert_match(/\A\$kept \(Array\) grew by .*\. It is added to at #{Regexp.escape(program)}:6\.\z/, texts('.answer').first)
    assert_equal [[source], []], [texts('.card code'), texts('img, b')]
  end

  # 4.5 is what WCAG asks of small text.
  def test_text_can_be_read_in_light_and_dark
    page = export(SAMPLE, 'html')
    backgrounds = %w[light dark].map do |scheme|
      visit page, scheme: scheme
      pairs = [*%w[app gem stdlib native object other match].map { ['text', "box-#{_1}"] },
               *%w[text dim accent].product(%w[page panel]), %w[text tint], %w[warning warning-panel]]
      pairs.each do |pair|
        dark, light = pair.map { luminance(_1) }.sort
        assert_operator (light + 0.05) / (dark + 0.05), :>=, 4.5, "#{pair} in #{scheme}"
      end
      assert_equal colour('box-other'), pixel(0.5, 0).first(3)
      luminance('page')
    end
    assert_equal [true, false], backgrounds.map { _1 > 0.5 }
  end

  private

  # For each row of a tab, its first figure and the flame graph's total once the row is clicked.
  def rows_beside_their_graphs(tab)
    press tab, within: '#allocations [aria-label="Group by"]'
    script(<<~JS).reject { |figure, _| figure.match?(/\A~?0 B\z/) }
      return [...document.querySelectorAll('#allocations tr.opens')].map((row) => {
        row.click();
        return [row.cells[0].textContent, document.querySelector('.status').textContent.match(/^all +(\\S+ \\S+)/)[1]];
      });
    JS
  end

  # `across` is a share of the flame graph's width.
  def point_at(across, depth)
    area = script('return arguments[0].getBoundingClientRect()', find('canvas'))
    browser.action.move_to_location((area['x'] + (area['width'] * across)).to_i,
                                    (area['y'] + (ROW_HEIGHT * (depth + 0.5))).to_i).perform
  end

  def pixel(across, depth)
    script(<<~JS, find('canvas'), across, (depth * ROW_HEIGHT) + 1)
      const [canvas, across, y] = arguments;
      const copy = new OffscreenCanvas(1, 1).getContext('2d');
      copy.drawImage(canvas, -Math.floor(canvas.width * across), -y);
      return [...copy.getImageData(0, 0, 1, 1).data];
    JS
  end

  def colour(name) = script('return getComputedStyle(document.body).getPropertyValue(arguments[0])', "--#{name}").scan(/\h\h/).map(&:hex)

  def luminance(name)
    linear = colour(name).map { _1 / 255.0 }.map { _1 <= 0.04045 ? _1 / 12.92 : ((_1 + 0.055) / 1.055)**2.4 }
    linear.zip([0.2126, 0.7152, 0.0722]).sum { _1 * _2 }
  end
end
