require_relative '../support/viewer_test_case'

# The address of a report's page, its focus, and narrow windows.
class PageControlsTest < ViewerTestCase
  SAMPLE = File.join(ROOT, 'tests/samples/v2.memprof')

  def teardown
    assert_empty browser_errors if SPEEDSCOPE
  ensure
    super
  end

  def test_the_address_holds_the_view_and_back_undoes_a_step
    visit two_callers
    steps = [view]
    [-> { press 'Retained objects' }, -> { find('canvas').send_keys(:down, :down, :enter) },
     -> { find('#flame-graph input').send_keys('make') }, -> { press 'Classes' },
     -> { find('#allocations input').send_keys('widg') }, -> { press 'Class', within: '#allocations thead' },
     -> { find('#allocations tr.opens').click }].each do |step|
      step.call
      refute_equal steps.last, view
      steps << view
    end
    find('nav a').click
    browser.navigate.refresh
    assert_equal steps.last, view
    sent = browser.current_url.delete_prefix('file://')

    steps.reverse.drop(1).each do |step|
      browser.navigate.back
      assert_equal step, view
    end
    3.times { browser.navigate.forward }
    assert_equal steps[3], view
    visit sent
    assert_equal steps.last, view
  end

  def test_the_zoom_stays_and_a_search_counts_what_is_shown
    visit two_callers
    find('canvas').send_keys(:down, :down, :enter)
    find('#flame-graph input').send_keys('widget')
    assert_match(/\A3,000 \(\d+\.\d%\) in matching stacks in this zoom/, find('output').text)
    press 'All lines'
    assert_match(/\AFactory#churn .* 3,0\d\d allocated/, status)
    press 'Survivors'
    assert_match(/\AFactory#churn .* \d survivors/, status)
    press 'Allocated objects'
    find('#flame-graph input').send_keys(*[:backspace] * 6, '<main>')
    assert_equal 'No match in this zoom', find('output').text
  end

  def test_a_forged_address_changes_nothing_and_stays_text
    page = two_callers
    visit page
    plain = view
    markup = '<img src=x onerror=alert(1)>'
    ['zoom=1+other', 'zoom=99999999999999999999+x', 'zoom=0.0+all', 'zoom=1.1+%', 'measure=constructor&detail=__proto__&by=1',
     'only=constructor&name=x', "only=gem&name=#{markup}", 'rows.sort=length', '%&=&&%ff'].each do |fragment|
      script('location.hash = arguments[0]', fragment)
      browser.navigate.refresh
      assert_equal plain, view, fragment
    end
    visit "#{page}#search=#{markup}&rows.filter=#{markup}"
    assert_equal [markup, 0], [find('#flame-graph input').property('value'), script('return document.images.length')]
  end

  def test_the_focus_follows
    visit export(SAMPLE, 'html', '--top', 1)
    press 'Show more'
    assert_equal ['TR', true], focus
    keys :enter
    assert_equal ['CANVAS', true], focus
    find('.chip').send_keys(:enter)
    assert_equal [['CANVAS', true], []], [focus, texts('.chip')]
    keys :down, :enter
    find('#flame-graph').find_element(xpath: './/button[. = "Zoom out"]').send_keys(:enter)
    assert_equal ['CANVAS', true], focus
  end

  def test_every_name_is_in_a_narrow_window
    page = export(SAMPLE, 'html')
    [420, 700, 1280].each do |width|
      visit(page, width:)
      rights = script("return [...document.querySelectorAll('td, button')].map((cell) => cell.getBoundingClientRect().right)")
      assert_operator rights.max, :<=, width
      assert_equal width < 1280, find('#allocations table').attribute('class') == 'stacked'
    end
  end

  private

  def two_callers = export(record_two_callers('--stacks', 'all'), 'html', '--sort', 'allocated')

  def view
    [texts('[aria-pressed="true"], .status, output, .chip, th[aria-sort$="ending"]'), rows('#allocations'),
     script("return [...document.querySelectorAll('input')].map((input) => input.value)")]
  end

  # What has it, and whether that is on the screen.
  def focus
    script(<<~JS)
      const {top, bottom} = document.activeElement.getBoundingClientRect();
      return [document.activeElement.tagName, top >= 0 && bottom <= innerHeight + 1];
    JS
  end
end
