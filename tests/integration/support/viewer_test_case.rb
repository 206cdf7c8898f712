require_relative 'two_callers'

# For tests that give reports to the programs that users open them with.
class ViewerTestCase < IntegrationTestCase
  include TwoCallers

  SPEEDSCOPE = ENV.fetch('MEMPROF_SPEEDSCOPE', nil)
  if SPEEDSCOPE
    require_relative 'browser'
    include Browser
  end

  def setup
    super
    skip 'scripts/test --matrix installs the viewers' unless SPEEDSCOPE
  end

  def output_of(*command)
    out, err, status = Open3.capture3({ 'HOME' => folder }, 'timeout', Target::TIMEOUT.to_s, *command)
    assert_equal [true, ''], [status.success?, err], command.join(' ')
    out
  end

  # The one in Go's toolchain, which is where Debian has it.
  def pprof(path, *options) = output_of('go', 'tool', 'pprof', *options, path)

  # {function => [its own count, with its callees']}, and the total.
  def pprof_top(path, type, *options)
    text = pprof(path, '-top', '-nodefraction=0', '-unit=B', "-sample_index=#{type}", *options)
    rows = text.scan(/^ *(\d+)B? +\S+% +\S+% +(\d+)B? +\S+% +(.*)/).to_h { |*counts, name| [name, counts.map(&:to_i)] }
    [rows, Integer(text[/of (\d+)B? total/, 1])]
  end

  # {title of a box => its count}, the largest where there are several.
  def flamegraph(path)
    svg = output_of('perl', '/usr/share/perl5/Devel/NYTProf/flamegraph.pl', '--minwidth=0', path)
    svg.scan(%r{<title>(.*?) \(([\d,]+) samples, [\d.]+%\)</title>}).map { [_1, _2.delete(',').to_i] }.sort_by(&:last).to_h
  end

  # Opens it as the speedscope command does, at its table of functions.
  def open_in_speedscope(path)
    loader = File.join(folder, "#{File.basename(path)}.js")
    File.write(loader, "speedscope.loadFileFromBase64(#{File.basename(path).to_json}, '#{[File.binread(path)].pack('m0')}')")
    visit("#{SPEEDSCOPE}/dist/release/index.html#localProfilePath=#{loader}&view=sandwich")
    wait_until('speedscope shows its table') { browser.find_elements(xpath: '//th[contains(., "Total")]').find(&:displayed?) }.click
  end

  # The total of a function that is among the largest.
  def speedscope_total(name)
    wait_until("speedscope shows #{name}") { cells('table > tr').find { _1.last == name } }
      .first[/[\d,]+/].delete(',').to_i
  end

  # {name => total}, from its menu of profiles.
  def speedscope_profiles = cells('tbody tr').to_h { _1.last(2) }

  # What memprof's flame graph says of its selected box.
  def status = find('.status').text

  # The rows that can be seen in the tables of memprof's page.
  def rows(within)
    script(<<~JS, "#{within} tbody tr")
      return [...document.querySelectorAll(arguments[0])].filter((row) => row.offsetParent)
        .map((row) => [...row.cells].map((cell) => cell.textContent));
    JS
  end

  def cells(rows)
    script('return [...document.querySelectorAll(arguments[0])].map(row => [...row.cells].map(c => c.textContent))', rows)
  end
end
