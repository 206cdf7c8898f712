require_relative '../support/firefox'
require_relative '../support/servers'
require_relative '../support/tracing'

# One visit with Firefox, to a page whose SQL and cache tables real tracers have filled.
class PageFirefoxTest < IntegrationTestCase
  include Tracing

  SLOW = 'WITH n(i) AS (SELECT ? UNION SELECT i + ? FROM n WHERE i < ?) SELECT max(i) FROM n'.freeze

  def test_a_report
    skip 'scripts/test --matrix installs the viewers' unless ENV['MEMPROF_SPEEDSCOPE']
    page = record
    Firefox.open do |firefox|
      @firefox = firefox
      firefox.call('SetWindowRect', width: 700, height: 900)
      firefox.call('Navigate', url: "file://#{page}")
      assert_match(/\AThe process allocated /, firefox.texts('.answer').first)
      check_tracers
      check_address
      assert_operator firefox.script('return document.documentElement.scrollWidth - innerWidth'), :<=, 0
    end
  end

  private

  attr_reader :firefox

  def record
    start_evaluator("require 'sqlite3'; require 'redis'; db = SQLite3::Database.new(':memory:')\n" \
                    "redis = Redis.new(host: '#{Servers::HOST}', port: #{Servers.redis})")
    trace('sqlite,redis', '--stacks', 'all')
    execute("300.times { db.execute('SELECT 1') }; db.execute('#{SLOW}', [1, 1, 20_000]); 7.times { redis.get('absent') }")
    @statements = traced('sqlite')['statements']
    File.join(folder, 'page.html').tap { memprof!('report', target.pid, '--format', 'html', '-o', _1) }
  end

  def check_tracers
    statements = '[aria-label="sqlite statements"]'
    assert_equal %w[Queries Time Mean Longest SQL], firefox.texts("#{statements} th")
    { 'Mean' => -> { _1['time_ms'] / _1['queries'] }, 'Longest' => -> { _1['max_time_ms'] },
      'Queries' => -> { _1['queries'] } }.each do |heading, figure|
      firefox.click("//table[@aria-label='sqlite statements']//button[. = '#{heading}']")
      assert_equal @statements.max_by(&figure)['sql'], firefox.texts("#{statements} td:last-child").first
    end
    firefox.type('#sql .panel:last-child input', 'union')
    assert_equal [SLOW], firefox.texts("#{statements} td:last-child")
    assert_equal %w[7 get], firefox.texts('#caches td').values_at(0, -1)
  end

  def check_address
    whole = firefox.texts('.status')
    firefox.type('#allocations tr.opens', Firefox::ENTER)
    assert_equal 'CANVAS', firefox.script('return document.activeElement.tagName')
    narrowed = firefox.texts('.status')
    firefox.type('canvas', Firefox::DOWN + Firefox::ENTER)
    zoomed = firefox.texts('.status')
    assert_equal 3, [whole, narrowed, zoomed].uniq.size
    firefox.call('Refresh')
    assert_equal zoomed, firefox.texts('.status')
    [narrowed, whole].each do |earlier|
      firefox.call('Back')
      wait_until('Back has undone a step') { firefox.texts('.status') == earlier }
    end
  end
end
